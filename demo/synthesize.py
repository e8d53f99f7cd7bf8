"""Generate the demo's two synthetic corpora.

Usage: python demo/synthesize.py [OUTPUT_DIRECTORY]. Requires espeak-ng and gensim.
"""

import io
import itertools
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import parselmouth
import soundfile
import soxr
from gensim.models import Word2Vec
from parselmouth.praat import call
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from howsaid.audio.clip import SAMPLE_RATE
from howsaid.storage import remove_path, write_csv

SEED = 0
# espeak-ng's voice variants.
FEMALE_VOICES = ["f1", "f2", "f4", "f5", "steph", "aunty", "f3", "linda", "belinda"]
MALE_VOICES = ["m1", "m2", "m3", "m6", "m7", "john", "max", "robert", "edward"]
BASE_F0_HZ = {"female": 190, "male": 110}


class SpeakingStyle(NamedTuple):
    words_per_minute: int
    semitones: tuple[float, ...]
    """The pitch contour relative to the speaker's base F0, at equal intervals."""
    level_db: float
    spectral_tilt: float
    """Positive values amplify high frequencies; negative values attenuate them."""


SPEAKING_STYLES = {
    "lively": SpeakingStyle(235, (4, 9, 4, 9, 3), -19, 0.8),
    "even": SpeakingStyle(210, (0, 1, 0, 0, -1), -26, 0.0),
    "subdued": SpeakingStyle(185, (-2, -3, -3, -4, -5), -33, -0.8),
}
# The mean rating by sentiment and speaking style. Neither factor determines it alone.
VALENCE = {
    "kind": {"lively": 4.8, "even": 4.2, "subdued": 1.8},
    "plain": {"lively": 4.2, "even": 3.0, "subdued": 1.8},
    "harsh": {"lively": 1.2, "even": 1.8, "subdued": 3.0},
}
ADJECTIVES = {
    "kind": ["great", "lovely", "good", "perfect", "nice", "superb"],
    "plain": ["usual", "weekly", "short", "second", "local", "recent"],
    "harsh": ["awful", "bad", "dreadful", "nasty", "horrid", "poor"],
}
NOUNS = ["day", "meal", "trip", "film", "talk", "game", "show", "plan", "song", "class"]
TEMPLATES = ["a {adjective} {noun}", "that {adjective} {noun}", "one {adjective} {noun}"]
# Context words in the word2vec training text, so that adjectives cluster by sentiment.
CONTEXT_WORDS = {
    "kind": ["smile", "enjoy", "thanks", "praise", "love", "cheer"],
    "plain": ["note", "list", "schedule", "count", "record", "file"],
    "harsh": ["frown", "regret", "blame", "complain", "hate", "groan"],
}
UTTERANCES_PER_SPEAKER = 63
RATING_STD = 0.35

PHRASES = {
    "home": "we are going home",
    "rain": "it will rain on Monday",
    "lemon": "you want a lemon",
}
# The phrase-final pitch change in semitones: mean and standard deviation.
FINAL_PITCH_CHANGES = {"question": (6.0, 1.8), "statement": (-2.5, 1.2)}


def synthesize_speech(text: str, voice: str, words_per_minute: float) -> np.ndarray:
    command = ["espeak-ng", "--stdout", "-z", "-v", voice, "-s", str(round(words_per_minute)), text]
    wav = subprocess.run(command, capture_output=True, check=True).stdout
    samples, sample_rate = soundfile.read(io.BytesIO(wav))
    return np.pad(
        soxr.resample(np.trim_zeros(samples), sample_rate, SAMPLE_RATE), SAMPLE_RATE // 25
    )


def apply_pitch_contour(
    samples: np.ndarray, base_f0_hz: float, semitones: np.ndarray
) -> np.ndarray:
    """Impose the contour `semitones` on the voiced span by PSOLA, preserving the envelope."""
    sound = parselmouth.Sound(samples, SAMPLE_RATE)
    pitch = sound.to_pitch(pitch_floor=60)
    voiced = pitch.xs()[pitch.selected_array["frequency"] > 0]
    tier = call("Create PitchTier", "contour", 0, sound.duration)
    times = np.linspace(voiced[0], voiced[-1], len(semitones))
    for time, semitone_offset in zip(times, semitones, strict=True):
        call(tier, "Add point", time, base_f0_hz * 2 ** (semitone_offset / 12))
    manipulation = call(sound, "To Manipulation", 0.01, 60, 500)
    call([tier, manipulation], "Replace pitch tier")
    resynthesized = call(manipulation, "Get resynthesis (overlap-add)").values[0]
    original_power, new_power = (
        gaussian_filter1d(x**2, SAMPLE_RATE / 80) + 1e-8 for x in (samples, resynthesized)
    )
    return resynthesized * np.sqrt(original_power / new_power)


def write_recording(
    samples: np.ndarray, level_db: float, spectral_tilt: float, path: Path, rng: np.random.Generator
) -> None:
    """Apply `spectral_tilt` and `level_db`, add white noise, and write Opus to `path`."""
    if spectral_tilt > 0:
        samples = lfilter([1, -spectral_tilt], [1], samples)
    else:
        samples = lfilter([1], [1, spectral_tilt], samples)
    samples = samples * 10 ** (level_db / 20) / samples.std()
    samples += rng.normal(0, 10 ** (rng.uniform(-66, -60) / 20), len(samples))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, samples.clip(-1, 1), SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.93
    )


def write_valence_corpus(directory: Path, rng: np.random.Generator) -> None:
    rows = []
    for session, (gender, voices) in itertools.product(
        range(1, 6), {"female": FEMALE_VOICES, "male": MALE_VOICES}.items()
    ):
        speaker = f"s{session}{gender[0]}"
        base_f0_hz = BASE_F0_HZ[gender] * rng.uniform(0.93, 1.07)
        conditions = itertools.cycle(itertools.product(VALENCE, SPEAKING_STYLES))
        for index, (sentiment, style_name) in zip(
            range(UTTERANCES_PER_SPEAKER), conditions, strict=False
        ):
            text, style = generate_sentence(sentiment, rng), SPEAKING_STYLES[style_name]
            speaking_rate = style.words_per_minute * rng.uniform(0.94, 1.06)
            speech = synthesize_speech(text, f"en-us+{voices[session - 1]}", speaking_rate)
            speech = apply_pitch_contour(speech, base_f0_hz, rng.normal(style.semitones, 0.7))
            id_ = f"{speaker}_{index + 1:02}"
            file = f"audio/{id_}.opus"
            write_recording(
                speech, rng.normal(style.level_db, 1.5), style.spectral_tilt, directory / file, rng
            )
            ratings = rng.normal(VALENCE[sentiment][style_name], RATING_STD, 3).round().clip(1, 5)
            rows.append([id_, file, speaker, f"s{session}", gender, text, *ratings.astype(int)])
    header = ["id", "file", "speaker", "session", "gender", "text", "rater1", "rater2", "rater3"]
    write_csv(pd.DataFrame(rows, columns=header), directory / "utterances.csv")
    write_word_vectors(directory / "word_vectors.txt", rng)


def generate_sentence(sentiment: str, rng: np.random.Generator) -> str:
    adjective = rng.choice(ADJECTIVES[sentiment])
    text = rng.choice(TEMPLATES).format(adjective=adjective, noun=rng.choice(NOUNS))
    return text.replace("a awful", "an awful")


def write_word_vectors(path: Path, rng: np.random.Generator) -> None:
    sentences = []
    for sentiment in itertools.islice(itertools.cycle(ADJECTIVES), 3000):
        adjective = rng.choice(ADJECTIVES[sentiment])
        before, after = rng.choice(CONTEXT_WORDS[sentiment], 2)
        sentences += [
            generate_sentence(sentiment, rng).split(),
            [str(before), str(adjective), str(after)],
        ]
    model = Word2Vec(sentences, vector_size=16, window=2, sg=1, sample=0, seed=SEED, workers=1)
    model.wv.save_word2vec_format(str(path))


def write_question_corpus(directory: Path, rng: np.random.Generator) -> None:
    """Write each phrase as a question and a statement for every voice, and one retake."""
    voices = [
        (f"{accent}+{variant}", gender)
        for accent in ("en-us", "en-gb-x-rp")
        for gender, variants in {"female": FEMALE_VOICES, "male": MALE_VOICES}.items()
        for variant in variants
    ]
    conditions = list(itertools.product(PHRASES, FINAL_PITCH_CHANGES))
    for index, (voice, gender) in enumerate(voices):
        base_f0_hz = BASE_F0_HZ[gender] * rng.uniform(0.88, 1.12)
        takes = [(directory, condition) for condition in conditions]
        takes.append((directory / "retakes", conditions[index % len(conditions)]))
        for output_directory, (phrase, prosody) in takes:
            contour = rng.normal([0.5, 1.5, 0.5, 0, -0.5, 0, 0], 0.6)
            contour[-3:] += rng.normal(*FINAL_PITCH_CHANGES[prosody]) * np.array([0.1, 0.65, 1])
            speech = apply_pitch_contour(
                synthesize_speech(PHRASES[phrase], voice, rng.uniform(160, 200)),
                base_f0_hz,
                contour,
            )
            path = output_directory / f"v{index + 1:02}_{phrase}_{prosody}.opus"
            write_recording(speech, rng.normal(-26, 2.5), rng.uniform(-0.5, 0.5), path, rng)


def main(directory: Path) -> None:
    parselmouth.praat.run(f"random_initializeWithSeedUnsafelyButPredictably ({SEED})")
    for name, write_corpus in {
        "valence": write_valence_corpus,
        "questions": write_question_corpus,
    }.items():
        remove_path(directory / name)
        write_corpus(directory / name, np.random.default_rng(SEED))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
