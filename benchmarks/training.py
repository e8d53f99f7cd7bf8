"""Time an epoch, validation included, beside Keras and standard torch.nn layers on one core.

Usage: python -m benchmarks.training [--methods concat cbp]
"""

import argparse
import importlib.util
import io
import statistics
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal

from benchmarks.timing import measure_cpu_seconds
from benchmarks.training_data import (
    SEED_COUNT,
    TARGET,
    Fold,
    PaperSettings,
    create_synthetic_fold,
    list_paper_grid,
)
from benchmarks.training_rivals import Epoch, prepare_keras_epoch, prepare_torch_epoch
from howsaid.device import prepare_process, select_precision
from howsaid.models.spec import POOLINGS, ModelSpec
from howsaid.training.base import TrainingRun
from howsaid.training.search import SearchResult, SearchTask, search_hyperparameters
from howsaid.training.sequential import SequentialTrainer

BASELINES = {"PyTorch": prepare_torch_epoch, "Keras": prepare_keras_epoch}


def run_search(
    grid: list[ModelSpec],
    folds: list[Fold],
    settings: PaperSettings,
    strategy: Literal["grid", "halving"] = "grid",
) -> list[SearchResult]:
    """Search `grid` on `folds` as a job does, with empty checkpoint directories and no log."""
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(io.StringIO()):
        tasks = [SearchTask(grid, *fold, Path(directory, str(i))) for i, fold in enumerate(folds)]
        return search_hyperparameters(tasks, TARGET, settings, SEED_COUNT, strategy)


def prepare_epoch(spec: ModelSpec, fold: Fold, precision: str) -> Epoch:
    """Return a function that initializes `spec`'s model and trains it for one epoch on `fold`."""
    trainer = SequentialTrainer(PaperSettings(max_epochs=1), "cpu", precision)
    return lambda: list(trainer.train_models([TrainingRun(spec, 0, *fold)], TARGET))


def measure_throughputs(
    spec: ModelSpec, fold: Fold, baselines: list[str], round_count: int
) -> dict[str, float]:
    """Return each implementation's median training utterances a second over `round_count`."""
    epochs = {name: BASELINES[name](spec, *fold) for name in baselines}
    for precision in dict.fromkeys(["fp32", select_precision("cpu")]):
        epochs[precision] = prepare_epoch(spec, fold, precision)
    rates: dict[str, list[float]] = {name: [] for name in epochs}
    for _ in range(1 + round_count):
        for name, run_epoch in epochs.items():
            rates[name].append(len(fold[0].labels) / measure_cpu_seconds(run_epoch))
    # The first round traces, compiles and fills caches.
    return {name: statistics.median(values[1:]) for name, values in rates.items()}


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=POOLINGS, default=list(POOLINGS))
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=list(BASELINES))
    parser.add_argument("--utterances", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    prepare_process()
    if not importlib.util.find_spec("tensorflow"):
        print("Keras is not installed (pip install '.[bench]'): ratios are to PyTorch.")
        options.baselines = ["PyTorch"]
    print("Training utterances a second on one core, on synthetic features.\n")
    with tempfile.TemporaryDirectory() as directory:
        fold = create_synthetic_fold(options.utterances, Path(directory))
        cases = [(method, size) for size in ("smallest", "largest") for method in options.methods]
        for method, size in cases:
            spec = list_paper_grid(method)[0 if size == "smallest" else -1]
            rates = measure_throughputs(spec, fold, options.baselines, options.rounds)
            baseline = "Keras" if "Keras" in rates else "PyTorch"
            cells = {"Method": method, "Grid point": size}
            cells |= {name: f"{rate:,.0f}" for name, rate in rates.items()}
            for precision in ("fp32", "bf16"):
                if precision in rates:
                    ratio = rates[precision] / rates[baseline]
                    cells[f"{precision} / {baseline}"] = f"{ratio:.1f}×"
            if (method, size) == cases[0]:
                print(f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|")
            print(f"| {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    run_benchmark()
