"""Compare devices and precisions by the test UAR of the smallest acoustic network on RAVDESS.

Usage: HOWSAID_REAL_DATA=DIRECTORY python -m benchmarks.training_accuracy cpu:fp32 cuda:bf16
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.training_data import SEED_COUNT, TARGET, PaperSettings, list_paper_grid
from benchmarks.training_ravdess import compute_test_uar, load_ravdess_folds
from howsaid.device import prepare_process
from howsaid.training.base import TrainingRun
from howsaid.training.inputs import LabeledInputs
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stacked import StackedTrainer


def measure_test_uars(
    folds: list[list[LabeledInputs]], ensemble_count: int, device: str, precision: str
) -> np.ndarray:
    """Return the (folds, ensembles) test UARs. The first ensemble has the default seeds."""
    spec, seeds = list_paper_grid("acoustic")[0], range(ensemble_count * SEED_COUNT)
    runs = [TrainingRun(spec, seed, *fold[:2]) for fold in folds for seed in seeds]
    trainer_class = SequentialTrainer if device == "cpu" else StackedTrainer
    checkpoints = dict(trainer_class(PaperSettings(), device, precision).train_models(runs, TARGET))
    weights = np.reshape([checkpoints[r].best_weights for r in runs], (len(folds), -1, SEED_COUNT))
    return np.array(
        [
            [compute_test_uar(spec, list(ensemble), fold[2]) for ensemble in ensembles]
            for fold, ensembles in zip(folds, weights, strict=True)
        ]
    )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["cpu:fp32", "cpu:bf16"])
    parser.add_argument("--ensembles", type=int, default=4)
    parser.add_argument("--features", type=Path, help="exported by benchmarks.training_ravdess")
    options = parser.parse_args()
    prepare_process()
    folds, reference = list(load_ravdess_folds(options.features)), None
    for backend in options.backends:
        scores = measure_test_uars(folds, options.ensembles, *backend.split(":"))
        print(
            f"{backend}: mean test UAR {scores.mean():.3f}; by ensemble {scores.mean(0).round(3)}"
        )
        print(f"  by fold {scores.mean(1).round(4).tolist()}", flush=True)
        if reference is None:
            reference = scores.mean(1)
            continue
        differences = scores.mean(1) - reference
        error = differences.std(ddof=1) / len(folds) ** 0.5
        print(
            f"  minus {options.backends[0]}: {differences.mean():+.3f}, standard error {error:.3f}"
        )


if __name__ == "__main__":
    run_benchmark()
