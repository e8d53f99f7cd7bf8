"""A whole encoder study on RAVDESS's eight emotions, compared with a stock script.

    python -m benchmarks.encoders RAVDESS_DIRECTORY [--accuracy]

howsaid is timed from the recordings to the report, with an empty cache. The stock script runs
transformers' padded forward pass and scikit-learn's leave-one-speaker-out cross-validation, on the
same cores and in the same precision. Padding makes its cost equal for all clips, so it is
extrapolated from a sample. `--accuracy` runs it on all clips instead, which also gives its UAR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoFeatureExtractor, AutoModel

from howsaid.audio.clip import SAMPLE_RATE, Clip, read_audio
from howsaid.config.corpus import CorpusSettings
from howsaid.cores import count_usable_cores
from howsaid.corpora.load import load_corpus
from howsaid.device import select_precision
from howsaid.features.hub import describe_model, fetch_model

SAMPLE_SIZE = 8
FRAMES_PER_SECOND = 50


def read_clocks() -> np.ndarray:
    """Return the wall time, and the CPU time of this process and its children, in seconds."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def run_howsaid(arguments: argparse.Namespace, directory: Path) -> tuple[np.ndarray, float]:
    """Run the study that `arguments` describe in `directory`; return its times and its UAR."""
    study = {
        "corpus": "ravdess",
        "target": "emotion",
        "methods": ["acoustic"],
        "acoustic_features": arguments.model,
        "training": {"device": arguments.device, "precision": arguments.precision},
    }
    corpus = {"format": "ravdess", "path": str(arguments.ravdess.absolute())}
    config_path = directory / "config.yaml"
    config_path.write_text(yaml.safe_dump({"corpora": {"ravdess": corpus}, "fusion": {"s": study}}))
    command = [Path(sys.executable).with_name("howsaid"), "run", config_path]
    start = read_clocks()
    subprocess.run([*command, "--cores", str(arguments.cores)], check=True, stdout=sys.stderr)
    return read_clocks() - start, pd.read_csv(directory / "results/fusion/s/summary.csv")["uar"][0]


def extract_padded_features(
    clips: list[Clip], arguments: argparse.Namespace
) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's mean and std over the real frames of `clips`, and the times per clip."""
    dtype = torch.bfloat16 if arguments.precision == "bf16" else torch.float32
    directory = fetch_model(describe_model(arguments.model))
    encoder = AutoModel.from_pretrained(directory, dtype=dtype).encoder.to(arguments.device)
    preprocessor = AutoFeatureExtractor.from_pretrained(directory)

    @torch.inference_mode()
    def encode_clip(clip: Clip) -> np.ndarray:
        inputs = preprocessor(read_audio(clip), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        output = encoder(inputs.input_features.to(encoder.device, dtype), output_hidden_states=True)
        # The upper three quarters of the layers, which transfer best to emotion.
        states = torch.cat(output.hidden_states[len(encoder.layers) // 4 :])
        states = states[:, : round(FRAMES_PER_SECOND * clip.seconds)].float()
        return torch.cat([states.mean(dim=1), states.std(dim=1)]).ravel().cpu().numpy()

    encode_clip(clips[0])
    start = read_clocks()
    features = np.stack([encode_clip(clip) for clip in clips])
    return features, (read_clocks() - start) / len(clips)


def run_stock_script(arguments: argparse.Namespace, cache: Path) -> tuple[np.ndarray, float]:
    """Return the stock script's times, without imports and model loading, and its UAR or NaN."""
    corpus = load_corpus("ravdess", CorpusSettings(format="ravdess", path=arguments.ravdess), cache)
    rows = corpus.rows
    clips = [corpus.clips[id_] for id_ in rows["id"]]
    sample = clips if arguments.accuracy else clips[:: len(clips) // SAMPLE_SIZE + 1]
    features, clip_seconds = extract_padded_features(sample, arguments)
    if not arguments.accuracy:
        # A ridge regression's cost depends on the shape of its input only.
        features = np.random.default_rng(0).random((len(clips), features.shape[1]), np.float32)
    ridge = RidgeClassifier(alpha=features.shape[1] / 2, class_weight="balanced")
    start = read_clocks()
    scores = cross_val_score(
        make_pipeline(StandardScaler(), ridge),
        features,
        rows["emotion"].to_numpy(object),
        groups=rows["speaker"].to_numpy(object),
        cv=LeaveOneGroupOut(),
        scoring="balanced_accuracy",
    )
    seconds = read_clocks() - start + len(clips) * clip_seconds
    return seconds, scores.mean() if arguments.accuracy else np.nan


def parse_arguments() -> argparse.Namespace:
    """Return the command-line arguments, with the precision resolved."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess", type=Path)
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--cores", type=int, default=count_usable_cores())
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"])
    parser.add_argument("--accuracy", action="store_true")
    arguments = parser.parse_args()
    arguments.precision = arguments.precision or select_precision(arguments.device)
    return arguments


def print_comparison(arguments: argparse.Namespace) -> None:
    """Run both pipelines as `arguments` describe, and print their times and UARs."""
    torch.set_num_threads(arguments.cores)
    fetch_model(describe_model(arguments.model))
    with tempfile.TemporaryDirectory() as directory:
        howsaid_seconds, howsaid_uar = run_howsaid(arguments, Path(directory))
        stock_seconds, stock_uar = run_stock_script(arguments, Path(directory, "stock"))
    table = pd.DataFrame(
        [[*howsaid_seconds, howsaid_uar], [*stock_seconds, stock_uar]],
        index=["howsaid", "stock"],
        columns=["wall_seconds", "cpu_seconds", "uar"],
    )
    wall_ratio, cpu_ratio = stock_seconds / howsaid_seconds
    print(f"{arguments.model}, {arguments.device}, {arguments.precision}, {arguments.cores} cores")
    print(table.round(3).to_string(na_rep=""))
    print(f"Speedup: {wall_ratio:.1f} in wall time, {cpu_ratio:.1f} in CPU time")


if __name__ == "__main__":
    print_comparison(parse_arguments())
