"""Compare halving with the whole grid on RAVDESS: training time, and the selected model's UAR.

Usage: HOWSAID_REAL_DATA=DIRECTORY python -m benchmarks.halving [--folds 3] [--device cuda]
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.training import run_search
from benchmarks.training_data import PaperSettings, list_paper_grid
from benchmarks.training_ravdess import compute_test_uar, load_ravdess_folds
from howsaid.device import prepare_process


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, help="use only this many")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--features", type=Path, help="exported by benchmarks.training_ravdess")
    options = parser.parse_args()
    prepare_process()
    folds = list(islice(load_ravdess_folds(options.features), options.folds))
    grid, settings = list_paper_grid("acoustic"), PaperSettings(device=options.device)
    read_clock = time.process_time if options.device == "cpu" else time.perf_counter
    print("Means over the folds.\n\n| Search | Seconds | Epochs | Validation UAR | Test UAR |")
    print("|---|---|---|---|---|")
    test_uars = []
    for strategy in ("grid", "halving"):
        start = read_clock()
        results = run_search(grid, [(fold[0], fold[1]) for fold in folds], settings, strategy)
        seconds = (read_clock() - start) / len(folds)
        epoch_count = sum(row["epochs"] for result in results for row in result.trials) / len(folds)
        validation_uar = np.mean([result.validation_score for result in results])
        pairs = zip(results, folds, strict=True)
        test_uars.append([compute_test_uar(r.spec, r.weights, fold[2]) for r, fold in pairs])
        scores = f"{validation_uar:.3f} | {np.mean(test_uars[-1]):.3f}"
        print(f"| `{strategy}` | {seconds:.1f} | {epoch_count:.0f} | {scores} |", flush=True)
    differences = np.subtract(test_uars[1], test_uars[0])
    error = differences.std(ddof=1) / len(folds) ** 0.5
    print(f"\nHalving changes test UAR by {differences.mean():+.3f} (standard error {error:.3f}).")


if __name__ == "__main__":
    run_benchmark()
