"""Selecting the device, the precision and the trainer."""

from collections.abc import Iterator
from contextlib import contextmanager

from howsaid.device import lock_device, resolve_device, select_precision
from howsaid.training.base import Trainer
from howsaid.training.cost import Workload, is_gpu_faster
from howsaid.training.sequential import SequentialTrainer
from howsaid.training.stacked import StackedTrainer


@contextmanager
def open_trainer(workload: Workload) -> Iterator[Trainer]:
    """Yield a trainer for `workload`, with its device and precision resolved on this machine.

    A GPU is locked meanwhile. With `device: auto`, it is used only if it is faster than one core.
    """
    settings, device_type = workload.settings, "cpu"
    if settings.device != "auto" or is_gpu_faster(workload):
        device_type = resolve_device(settings.device)
    with lock_device(device_type) as device:
        precision = settings.precision
        if precision == "auto":
            # A user's module may be slow or unstable under autocast.
            is_builtin = all(spec.component.is_builtin for spec in workload.candidates)
            precision = select_precision(device) if is_builtin else "fp32"
        trainer_class = SequentialTrainer if device == "cpu" else StackedTrainer
        yield trainer_class(settings, device, precision)
