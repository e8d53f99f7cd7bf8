"""A synthetic corpus that is small enough to run the whole workflow on in seconds."""

import itertools

import numpy as np
import pandas as pd
import soundfile

PHRASES = {"a": "what a good day", "b": "what a bad day", "c": "a good start", "d": "a bad start"}
SPEECH_MODEL, TEXT_MODEL = "openai/whisper-tiny", "sentence-transformers/all-MiniLM-L6-v2"
SMALLEST_GRID = {"conv_kernels": [8], "gru_layers": [1], "gru_width": [8], "dense_width": [0]}


def write_tone(path, pitch, seed, seconds=0.5):
    time = np.arange(round(16_000 * seconds)) / 16_000
    harmonics = sum(np.sin(2 * np.pi * pitch * k * time) / k for k in range(1, 6))
    noise = np.random.default_rng(seed).normal(0, 0.01, len(time))
    soundfile.write(path, 0.2 * harmonics + noise, 16_000)


def write_corpus(directory, speakers=4):
    """Write the corpus, in which a high tone is positive, and return a config for it."""
    (directory / "audio").mkdir(parents=True)
    rows = []
    takes = itertools.product(range(speakers), PHRASES, ("low", "high"))
    for seed, (speaker, phrase, tone) in enumerate(takes):
        name = f"s{speaker}_{phrase}_{tone}"
        pitch = (120 if tone == "low" else 240) + 5 * speaker + seed % 7
        write_tone(directory / "audio" / f"{name}.wav", pitch, seed)
        valence = "negative" if tone == "low" else "positive"
        rows.append(
            (name, f"audio/{name}.wav", f"s{speaker}", PHRASES[phrase], phrase, tone, valence)
        )
    columns = ["id", "file", "speaker", "text", "phrase", "tone", "valence"]
    pd.DataFrame(rows, columns=columns).to_csv(directory / "table.csv", index=False)

    words = sorted({word for phrase in PHRASES.values() for word in phrase.split()})
    vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(len(words), 6)), index=words)
    vectors.to_csv(directory / "vectors.txt", sep=" ", header=False)
    study = {
        "corpus": "tiny",
        "target": "valence",
        "word_vectors": "vectors.txt",
        "methods": ["acoustic", "lexical"],
        "seeds": 1,
        "grid": dict(SMALLEST_GRID),
        "training": {"max_epochs": 3, "batch_size": 4, "learning_rate": 0.01},
        "noise": {"methods": ["acoustic"], "snr_db": [0, float("inf")]},
    }
    return {"corpora": {"tiny": {"format": "table", "path": "table.csv"}}, "fusion": {"s": study}}
