"""Time the encoder head on synthetic features of CREMA-D's size, leaving one speaker out.

Usage: python -m benchmarks.head [--clips 7442] [--speakers 91]

The features have the shape of openai/whisper-small's, and all layers but one carry the label.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from howsaid.targets.classification import ClassificationTarget
from tests.experiment.encoder_folds import (
    create_layer_dataset,
    create_layers,
    create_system,
    fit_folds,
)

LAYER_COUNT, LAYER_WIDTH, CLASS_NAMES = 13, 1536, tuple("abcdef")


def run_benchmark() -> None:
    """Print the CPU time for fitting and testing all folds, and the peak memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=7442)
    parser.add_argument("--speakers", type=int, default=91)
    arguments = parser.parse_args()
    speakers = np.arange(arguments.clips) * arguments.speakers // arguments.clips
    labels = np.eye(len(CLASS_NAMES))[np.arange(arguments.clips) % len(CLASS_NAMES)]
    layers = np.concatenate(
        [
            create_layers(0.05 * labels, speakers, seed, 2, LAYER_WIDTH)[:, min(seed, 1), None]
            for seed in range(LAYER_COUNT)
        ],
        axis=1,
    )
    dataset, target = (
        create_layer_dataset(speakers, acoustic=layers),
        ClassificationTarget(CLASS_NAMES),
    )
    start = time.process_time()
    with tempfile.TemporaryDirectory() as directory:
        _, predictions = fit_folds(create_system(dataset), dataset, labels, target, Path(directory))
    seconds = time.process_time() - start
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    uar = target.metrics["uar"].compute_score(labels, predictions)
    print(f"{arguments.speakers} folds: {seconds:.0f} CPU s, {peak_mb:.0f} MB, UAR {uar:.2f}")


if __name__ == "__main__":
    run_benchmark()
