"""Extrapolate the core-hours of the paper's experiment from a part of an epoch at each grid point.

Usage: python -m benchmarks.training_cost [--precision fp32]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import measure_cpu_seconds
from benchmarks.training import prepare_epoch
from benchmarks.training_data import (
    FOLD_COUNT,
    PAPER_POOLINGS,
    SEED_COUNT,
    TRAIN_SIZE,
    PaperSettings,
    create_synthetic_fold,
    list_paper_grid,
)
from howsaid.device import prepare_process, select_precision
from howsaid.training.cost import TYPICAL_EPOCH_COUNT, Workload, estimate_cpu_seconds

TIMED_SIZE = 384


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default=select_precision("cpu"))
    precision = parser.parse_args().precision
    prepare_process()
    rows = {}
    with tempfile.TemporaryDirectory() as directory:
        fold = create_synthetic_fold(TIMED_SIZE, Path(directory))
        prepare_epoch(list_paper_grid("cbp")[-1], fold, precision)()
        for pooling in PAPER_POOLINGS:
            grid = list_paper_grid(pooling)
            seconds = sum(measure_cpu_seconds(prepare_epoch(s, fold, precision)) for s in grid)
            sizes = (FOLD_COUNT, SEED_COUNT, TRAIN_SIZE, fold[0].mean_lengths)
            workloads = [Workload(grid, *sizes, PaperSettings(), s) for s in ("grid", "halving")]
            epoch_hours = seconds * TRAIN_SIZE / TIMED_SIZE / 3600
            rows[pooling] = (
                len(grid) * SEED_COUNT * FOLD_COUNT,
                *(epoch_hours * workload.epochs_per_candidate for workload in workloads),
                estimate_cpu_seconds(workloads[0]) / 3600,
            )
    rows["all"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print(f"Core-hours in {precision}, at {TYPICAL_EPOCH_COUNT} epochs a training.\n")
    print("| Method | Trainings | Grid | Halving | Planner's estimate |\n|---|---|---|---|---|")
    for pooling, (run_count, *hours) in rows.items():
        print(f"| {pooling} | {run_count:,} | {' | '.join(f'{value:.1f}' for value in hours)} |")


if __name__ == "__main__":
    run_benchmark()
