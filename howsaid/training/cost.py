"""Estimates of training time and GPU memory, for planning jobs. Imports no torch.

The CPU constants follow `python -m benchmarks.training` on one AVX2 core. The GPU constants are
derived from an H100's memory bandwidth, and not measured: `python -m benchmarks.gpu` prints the
estimates beside the measurements.
"""

import ctypes
import importlib.metadata
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from howsaid.models.spec import FUSION_REFERENCE, MODALITIES, ModelSpec, get_stacking_key
from howsaid.training.halving import RUNGS
from howsaid.training.schedule import TrainingSettings

TYPICAL_EPOCH_COUNT = 14
MAX_STACK_SIZE = 192

CPU_SECONDS_PER_MULTIPLY_ADD, CPU_SECONDS_PER_STEP = 8e-11, 8e-4
GPU_SECONDS_PER_ACTIVATION, GPU_SECONDS_PER_STEP = 2e-11, 1e-3
# A step of the sequential trainer, which launches each kernel from Python.
GPU_SECONDS_PER_EAGER_STEP = 6e-3
# Initializing CUDA and compiling the first kernels; then compiling and capturing for each stack.
GPU_STARTUP_SECONDS, GPU_SECONDS_PER_STACK = 20, 2
# Each epoch of each model has work on the host, and each run a checkpoint.
GPU_SECONDS_PER_EPOCH, GPU_SECONDS_PER_RUN = 2e-3, 2e-2
# By this factor, the GPU at hand may have less throughput than an H100.
GPU_SLOWDOWN = 4
GPU_CONTEXT_MB = 1500
# Nothing is known of a user's module, so it is taken for a small recurrent layer.
DEFAULT_HYPERPARAMETERS = {"gru_layers": 1, "gru_width": 64}


@dataclass(frozen=True)
class Workload:
    """A hyperparameter search on some folds.

    Attributes:
        candidates: The grid.
        fold_count: The number of folds.
        seed_count: The size of each candidate's ensemble.
        utterance_count: The mean size of a fold's training set.
        mean_lengths: An utterance's mean number of steps (frames or words), by modality.
        settings: Gives the batch size and the maximum number of epochs.
        strategy: "grid" or "halving".
    """

    candidates: Sequence[ModelSpec]
    fold_count: int
    seed_count: int
    utterance_count: float
    mean_lengths: Mapping[str, float]
    settings: TrainingSettings
    strategy: str = "grid"

    @property
    def step_count(self) -> int:
        """The number of batches in an epoch."""
        return math.ceil(self.utterance_count / self.settings.batch_size)

    @property
    def epoch_count(self) -> float:
        """The expected number of epochs of one training that runs to its end."""
        extra_epochs = max(0, self.settings.halve_from_epoch - 5)
        return min(TYPICAL_EPOCH_COUNT + extra_epochs, self.settings.max_epochs)

    @property
    def epochs_per_candidate(self) -> float:
        """The mean number of epochs that the search spends on a candidate, over all folds."""
        remaining_count, epochs = len(self.candidates), 0.0
        for rung in RUNGS if self.strategy == "halving" else ():
            survivor_count = rung.count_survivors(len(self.candidates))
            epochs += (remaining_count - survivor_count) * min(rung.epoch, self.epoch_count)
            remaining_count = survivor_count
        epochs += remaining_count * self.seed_count * self.epoch_count
        return self.fold_count * epochs / len(self.candidates)


def estimate_cpu_seconds(workload: Workload) -> float:
    """Return the time that `workload` takes on one core."""
    epoch_seconds = sum(
        workload.step_count * CPU_SECONDS_PER_STEP * len(spec.input_sizes)
        + workload.utterance_count
        * _count_operations(spec, workload)[0]
        * CPU_SECONDS_PER_MULTIPLY_ADD
        for spec in workload.candidates
    )
    return workload.epochs_per_candidate * epoch_seconds


def estimate_gpu_seconds(workload: Workload, slowdown: float = GPU_SLOWDOWN) -> float:
    """Return the time of `workload` as one job, on a GPU `slowdown` times slower than an H100."""
    seconds, epochs = float(GPU_STARTUP_SECONDS), workload.epochs_per_candidate
    for key, specs in _group_candidates(workload).items():
        activations = sum(_count_operations(spec, workload)[1] for spec in specs)
        seconds += (
            epochs * workload.utterance_count * activations * GPU_SECONDS_PER_ACTIVATION * slowdown
        )
        if key is None:
            seconds += epochs * len(specs) * workload.step_count * GPU_SECONDS_PER_EAGER_STEP
            continue
        run_count = len(specs) * workload.fold_count * workload.seed_count
        # A stack lasts as long as its slowest model.
        stack_epochs = min(1.5 * workload.epoch_count, workload.settings.max_epochs)
        stack_seconds = stack_epochs * workload.step_count * GPU_SECONDS_PER_STEP
        seconds += math.ceil(run_count / MAX_STACK_SIZE) * (GPU_SECONDS_PER_STACK + stack_seconds)
        seconds += epochs * len(specs) * GPU_SECONDS_PER_EPOCH + run_count * GPU_SECONDS_PER_RUN
    return seconds


def estimate_gpu_memory_mb(workload: Workload) -> float:
    """Return the GPU memory for `workload`'s features and its largest stack.

    With less memory, the trainer uses smaller stacks.
    """
    stack_bytes = 0.0
    for key, specs in _group_candidates(workload).items():
        run_count = len(specs) * workload.fold_count * workload.seed_count if key else 1
        activations = max(_count_operations(spec, workload)[1] for spec in specs)
        model_bytes = 12 * workload.settings.batch_size * activations
        stack_bytes = max(stack_bytes, min(run_count, MAX_STACK_SIZE) * model_bytes)
    sizes = workload.candidates[0].input_sizes
    values = sum(size * workload.mean_lengths.get(name, 1) for name, size in sizes.items())
    return GPU_CONTEXT_MB + (stack_bytes + 5 * workload.utterance_count * values) / 1e6


def is_gpu_faster(workload: Workload, core_count: int = 1, gpu_count: int = 1) -> bool:
    """Tell whether `gpu_count` GPUs finish `workload` before `core_count` cores.

    Either kind of device runs at most one job for each fold.
    """
    core_count, gpu_count = (min(count, workload.fold_count) for count in (core_count, gpu_count))
    if not gpu_count:
        return False
    gpu_seconds = (estimate_gpu_seconds(workload) - GPU_STARTUP_SECONDS) / gpu_count
    return GPU_STARTUP_SECONDS + gpu_seconds < estimate_cpu_seconds(workload) / core_count


@cache
def count_gpus() -> int:
    """Return the number of GPUs that torch can use on this machine, by asking the CUDA driver."""
    if importlib.metadata.version("torch").endswith("+cpu"):
        return 0
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    has_failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if has_failed else count.value


def _group_candidates(workload: Workload) -> dict[str | None, list[ModelSpec]]:
    groups = defaultdict(list)
    for spec in workload.candidates:
        groups[get_stacking_key(spec)].append(spec)
    return groups


def _count_operations(spec: ModelSpec, workload: Workload) -> tuple[float, float]:
    """Return the forward pass's multiply-adds and activations for one utterance.

    Updating the dense layer counts as activations, since memory traffic dominates it.
    """
    is_fusion = spec.component.reference == FUSION_REFERENCE
    values = spec.hyperparameters if is_fusion else DEFAULT_HYPERPARAMETERS
    kinds = spec.component.options["streams"] if is_fusion else {}
    width, multiply_adds, activations = values["gru_width"], 0.0, 0.0
    for modality in spec.input_sizes.keys() & MODALITIES:
        kind = kinds.get(modality, "words")
        length, size = workload.mean_lengths[modality], spec.input_sizes[modality]
        activations += length * size
        for _ in range(5 if kind == "filterbanks" else 0):
            multiply_adds += 1.5 * length * size * values["conv_kernels"]
            length, size = length / 2, values["conv_kernels"]
            activations += length * size
        is_recurrent = kind in ("filterbanks", "words")
        for _ in range(values["gru_layers"] if is_recurrent else 0):
            multiply_adds += 6 * length * width * (size + 2 * width)
            activations, size = activations + 16 * length * width, 2 * width
        multiply_adds += 0 if is_recurrent else 2 * length * size * width
    is_outer = spec.component.options.get("pooling") == "outer"
    pooled_size = values.get("cbp_width") or (4 * width**2 if is_outer else 4 * width)
    dense_size = pooled_size * (values.get("dense_width") or spec.output_size)
    activations += 4 * pooled_size + dense_size / workload.settings.batch_size
    return multiply_adds + dense_size, activations
