"""RAVDESS valence folds, for the benchmarks that compare accuracy.

Usage: HOWSAID_REAL_DATA=DIRECTORY python -m benchmarks.training_ravdess FILE.npz

That exports the filterbanks, for the `--features` option on a machine without audio libraries.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks.training_data import TARGET, select_utterances
from howsaid.models.spec import ModelSpec
from howsaid.targets.metrics import compute_uar
from howsaid.training.checkpoints import Arrays
from howsaid.training.inference import predict_outputs
from howsaid.training.inputs import LabeledInputs, Sequences

# By the emotion code in a file's name: negative, neutral or positive.
VALENCE = {1: 1, 2: 1, 3: 2, 4: 0, 5: 0, 6: 0, 7: 0, 8: 2}


def extract_filterbanks() -> dict[str, np.ndarray]:
    """Return the filterbanks of each speech clip in HOWSAID_REAL_DATA, by file stem."""
    import soundfile

    from howsaid.features.mel import compute_log_mel

    directory = Path(os.environ.get("HOWSAID_REAL_DATA", "")) / "ravdess"
    paths = sorted(directory.glob("Actor_*/03-01-*"))
    if not paths:
        sys.exit("Set HOWSAID_REAL_DATA to a directory with ravdess/Actor_*, at 16 kHz mono.")
    return {
        path.stem: compute_log_mel(soundfile.read(path, dtype="float32")[0]).astype(np.float16)
        for path in paths
    }


def load_ravdess_folds(features_path: Path | None) -> Iterator[list[LabeledInputs]]:
    """Yield training, validation and test sets: one actor tests, and the next validates.

    The filterbanks are read from `features_path` if it is given.
    """
    features: Mapping = np.load(features_path) if features_path else extract_filterbanks()
    arrays = list(features.values())
    fields = np.array([name.split("-") for name in features], dtype=int)
    labels, speakers = np.eye(3)[[VALENCE[code] for code in fields[:, 2]]], fields[:, 6]
    actors = np.unique(speakers)
    for test, validation in zip(actors, np.roll(actors, -1), strict=True):
        masks = [~np.isin(speakers, [test, validation]), speakers == validation, speakers == test]
        frames = np.concatenate([arrays[i] for i in np.flatnonzero(masks[0])], dtype=np.float64)
        mean, std = (f(frames, axis=0)[None].astype(np.float32) for f in (np.mean, np.std))
        sequences = Sequences(arrays, mean, std, np.zeros(len(arrays), int))
        corpus = LabeledInputs({"acoustic": sequences}, labels)
        yield [select_utterances(corpus, mask) for mask in masks]


def compute_test_uar(spec: ModelSpec, weights: list[Arrays], test: LabeledInputs) -> float:
    """Score the ensemble of `spec` with `weights` on `test`, on the CPU."""
    probabilities = TARGET.decode_outputs(predict_outputs(spec, weights, test.inputs))
    return compute_uar(test.labels, probabilities.mean(axis=0))


if __name__ == "__main__":
    np.savez_compressed(sys.argv[1], **extract_filterbanks())
