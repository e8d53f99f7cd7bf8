"""Check the stacked trainer on a GPU against the CPU, and time it beside cuDNN.

Usage: python -m benchmarks.gpu [parity] [throughput] [experiment]

It needs torch, NumPy and safetensors. The corpus is synthetic, with IEMOCAP's size and lengths.
Without a GPU, it checks parity on the CPU.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from benchmarks.training import run_search
from benchmarks.training_data import (
    CORPUS_SIZE,
    FOLD_COUNT,
    PAPER_POOLINGS,
    SEED_COUNT,
    TARGET,
    TRAIN_SIZE,
    Fold,
    PaperSettings,
    create_synthetic_folds,
    list_paper_grid,
)
from howsaid.device import prepare_process
from howsaid.models.spec import POOLINGS, ModelSpec, get_stacking_key
from howsaid.targets.regression import RegressionTarget
from howsaid.training.base import TrainingRun
from howsaid.training.cost import (
    TYPICAL_EPOCH_COUNT,
    Workload,
    estimate_gpu_memory_mb,
    estimate_gpu_seconds,
)
from howsaid.training.inputs import LabeledInputs
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stacked import StackedTrainer
from tests.models.reference_model import ReferenceModel
from tests.training.parity import compute_parity_errors

SETTINGS = PaperSettings(device="cuda")
PARTS = ("parity", "throughput", "experiment")
# Bounds on the relative error of the outputs and of a gradient. A maximum or a ReLU that rounding
# flips moves a convolution's gradient by much more than the rounding itself.
TOLERANCES = {"fp32": (1e-4, 1e-2), "bf16": (5e-2, 0.4)}
LOSS_TOLERANCE = 2e-3
TIMED_EPOCH_COUNT = 2


def check_parity(folds: list[Fold], device: str) -> bool:
    """Compare stacks on `device` with single models on the CPU in fp32, and print the errors."""
    has_parity = True
    print(
        "| Method | Precision | Error of outputs | Largest error of a gradient |\n|---|---|---|---|"
    )
    for pooling in POOLINGS:
        grid = list_paper_grid(pooling)
        specs = grid[-2:] if pooling in ("concat", "cbp") else grid[:2]
        runs = [TrainingRun(s, seed, *folds[seed]) for s in specs for seed in range(2)]
        for precision, (output_bound, gradient_bound) in TOLERANCES.items():
            errors = compute_parity_errors(runs, TARGET, device, precision)
            output_error, gradient_error = errors.pop("outputs"), np.max(list(errors.values()))
            has_parity &= bool(output_error < output_bound and gradient_error < gradient_bound)
            print(f"| {pooling} | {precision} | {output_error:.0e} | {gradient_error:.0e} |")

    # Small steps keep rounding differences from growing.
    settings = PaperSettings(batch_size=8, learning_rate=1e-4)
    print("\n| Training of 2 to 4 epochs | Largest difference in an epoch's loss |\n|---|---|")
    for pooling, target in (("cbp", TARGET), ("attention", RegressionTarget(TARGET.names))):
        runs = [
            TrainingRun(spec, seed, *folds[seed], learning_rates=[1e-4, 2e-4, 5e-5, 1e-4][seed:])
            for spec in list_paper_grid(pooling)[:2]
            for seed in range(3)
        ]
        actual = dict(StackedTrainer(settings, device).train_models(runs, target))
        differences = [
            abs(row["loss"] - expected_row["loss"])
            for run, checkpoint in SequentialTrainer(settings).train_models(runs, target)
            for row, expected_row in zip(actual[run].history, checkpoint.history, strict=True)
        ]
        has_parity &= bool(np.max(differences) < LOSS_TOLERANCE)
        print(f"| {pooling}, {type(target).__name__} | {np.max(differences):.0e} |", flush=True)
    return has_parity


def run_unmasked_model(model: ReferenceModel, inputs: dict[str, Tensor]) -> Tensor:
    """Run `model`'s layers, with concat pooling, on padded `inputs` without masks or packing."""
    means = []
    for modality, stream in model.streams.items():
        steps = inputs[modality].mT
        for convolution in stream.convolutions:
            steps = functional.max_pool1d(convolution(functional.pad(steps, (0, 1))), 2).relu()
        means.append(stream.gru(steps.mT)[0].mean(1))
    features = torch.cat(means, 1)
    return model.output(model.dense(features).relu() if model.dense else features)


def measure_cudnn_throughput(spec: ModelSpec, train: LabeledInputs) -> float:
    """Return one model's utterances a second, on length-sorted batches that are on the GPU."""
    model, batches = ReferenceModel(spec).cuda(), []
    optimizer = torch.optim.RMSprop(model.parameters(), SETTINGS.learning_rate)
    order = np.argsort(train.inputs["acoustic"].lengths)
    for indices in np.array_split(order, len(order) // SETTINGS.batch_size):
        inputs = {
            name: pad_sequence([torch.from_numpy(x.get_scaled(i)) for i in indices], True).cuda()
            for name, x in train.inputs.items()
        }
        batches.append((inputs, torch.tensor(train.labels[indices]).float().cuda()))
    durations = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for inputs, labels in batches:
            optimizer.zero_grad()
            functional.cross_entropy(run_unmasked_model(model, inputs), labels).backward()
            optimizer.step()
        torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)
    return len(order) / min(durations)


def time_search(grid: list[ModelSpec], folds: list[Fold], max_epochs: int) -> tuple[float, int]:
    """Return the wall time of a whole search, and the training utterances that it processed."""
    start = time.perf_counter()
    results = run_search(grid, folds, replace(SETTINGS, max_epochs=max_epochs))
    seconds = time.perf_counter() - start
    pairs = zip(results, folds, strict=True)
    return seconds, sum(row["epochs"] * len(f[0].labels) for r, f in pairs for row in r.trials)


def report_throughput(folds: list[Fold], small_folds: list[Fold]) -> None:
    """Train one grid point on `folds` to its end, after compiling its kernels on `small_folds`."""
    print(
        "\n| concat | cuDNN | Stack of 30 | Ratio | Seconds | GPU GB |\n|---|---|---|---|---|---|"
    )
    grid = list_paper_grid("concat")
    for name, spec in (("smallest", grid[0]), ("largest", grid[-1])):
        baseline = measure_cudnn_throughput(spec, folds[0][0])
        time_search([spec], small_folds, 1)
        torch.cuda.reset_peak_memory_stats()
        seconds, utterance_count = time_search([spec], folds, SETTINGS.max_epochs)
        rate, peak_gb = utterance_count / seconds, torch.cuda.max_memory_reserved() / 1e9
        cells = f"{baseline:,.0f} | {rate:,.0f} | {rate / baseline:.0f}× | {seconds:.1f}"
        print(f"| {name} | {cells} | {peak_gb:.1f} |", flush=True)


def report_experiment(folds: list[Fold], small_folds: list[Fold]) -> None:
    """Time two epochs of every training of the paper's experiment, and extrapolate.

    Setup and checkpoints are extrapolated too, although they occur once for each stack.
    """
    start = time.perf_counter()
    trunks = groupby(list_paper_grid("concat"), get_stacking_key)
    time_search([next(specs) for _, specs in trunks], small_folds[:1], 1)
    total_minutes = (time.perf_counter() - start) / 60
    print(f"\nCompiling the remaining kernels took {60 * total_minutes:.0f} s.\n")
    print("| Method | Trainings | Utterances a second | Minutes | GPU GB | Planner's estimates |")
    print("|---|---|---|---|---|---|")
    for pooling in PAPER_POOLINGS:
        grid = list_paper_grid(pooling)
        torch.cuda.reset_peak_memory_stats()
        seconds, utterance_count = time_search(grid, folds, TIMED_EPOCH_COUNT)
        minutes = seconds / 60 * TYPICAL_EPOCH_COUNT / TIMED_EPOCH_COUNT
        total_minutes += minutes
        lengths = folds[0][0].mean_lengths
        workload = Workload(grid, FOLD_COUNT, SEED_COUNT, TRAIN_SIZE, lengths, SETTINGS)
        print(
            f"| {pooling} | {len(grid) * FOLD_COUNT * SEED_COUNT:,} "
            f"| {utterance_count / seconds:,.0f} | {minutes:.1f} "
            f"| {torch.cuda.max_memory_reserved() / 1e9:.1f} "
            f"| {estimate_gpu_seconds(workload, slowdown=1) / 60:.1f} min, "
            f"{estimate_gpu_memory_mb(workload) / 1e3:.1f} GB |",
            flush=True,
        )
    print(f"\nAll, at {TYPICAL_EPOCH_COUNT} epochs a training: {total_minutes:.0f} minutes.")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parts, has_gpu = parser.parse_args().parts or PARTS, torch.cuda.is_available()
    prepare_process()
    name = torch.cuda.get_device_name() if has_gpu else "No GPU: only parity is checked, on the CPU"
    print(f"{name}; torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as directory:
        small_folds = create_synthetic_folds(120, Path(directory))
        if "parity" in parts and not check_parity(small_folds, "cuda" if has_gpu else "cpu"):
            sys.exit(f"Parity failed: the tolerances are {TOLERANCES}, and {LOSS_TOLERANCE}.")
        if has_gpu:
            folds = create_synthetic_folds(CORPUS_SIZE, Path(directory))
            if "throughput" in parts:
                report_throughput(folds, small_folds)
            if "experiment" in parts:
                report_experiment(folds, small_folds)


if __name__ == "__main__":
    run_benchmark()
