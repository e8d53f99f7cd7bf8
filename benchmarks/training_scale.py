"""Measure a training at IEMOCAP's size and at ten times that, on synthetic features.

Usage: python -m benchmarks.training_scale   (Linux; writes 4 GB of temporary files)
"""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import measure_cpu_seconds
from benchmarks.training import prepare_epoch
from benchmarks.training_data import TRAIN_SIZE, create_synthetic_fold, list_paper_grid
from howsaid.device import prepare_process, select_precision

# Pooling, grid index, and multiple of IEMOCAP. The largest `outer` has the most weights.
JOBS = [("outer", -1, 1), ("concat", 0, 1), ("concat", 0, 10)]


def measure_job(pooling: str, grid_index: int, multiple: int) -> str:
    """Train for one epoch, and return a row of the table."""
    prepare_process()
    spec, precision = list_paper_grid(pooling)[grid_index], select_precision("cpu")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        prepare_epoch(spec, create_synthetic_fold(32, directory), precision)()
        fold = create_synthetic_fold(multiple * TRAIN_SIZE, directory)
        mapped_gb = sum(path.stat().st_size for path in directory.iterdir()) / 1e9
        seconds = measure_cpu_seconds(prepare_epoch(spec, fold, precision))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    size = "largest" if grid_index else "smallest"
    return f"| {pooling}, {size} | {multiple}× | {seconds:.2f} | {peak_gb:.2f} | {mapped_gb:.2f} |"


def run_benchmark() -> None:
    print("| Network | Size | Seconds an epoch | Peak GB | Of which mapped features |")
    print("|---|---|---|---|---|")
    # One process for each job, so that peaks are measured separately.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for arguments in JOBS:
            print(pool.submit(measure_job, *arguments).result(), flush=True)


if __name__ == "__main__":
    run_benchmark()
