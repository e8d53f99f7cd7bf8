"""Constructing, calling and serializing any module that has the model contract."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from howsaid.device import use_single_thread
from howsaid.errors import UserError
from howsaid.models.batch import Batch
from howsaid.models.functional import use_precision
from howsaid.models.spec import FUSION_REFERENCE, ModelSpec
from howsaid.registry import load_component, report_component_errors
from howsaid.training.batches import collate_batch
from howsaid.training.checkpoints import Arrays
from howsaid.training.inputs import Inputs


@contextmanager
def seed_generators(seed: int, epoch: int, device: str = "cpu") -> Iterator[None]:
    """Seed the global generators of torch on `device`, NumPy and Python, and restore them after.

    Deriving their state from `seed` and `epoch` makes dropout independent of pausing.
    """
    value = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
    gpus = [] if device == "cpu" else [torch.device(device)]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(value)
        if gpus:
            torch.cuda.manual_seed(value)
        random.seed(value)
        np.random.seed(value)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@use_single_thread()
def create_model(spec: ModelSpec, seed: int, weights: Arrays | None = None) -> nn.Module:
    """Construct `spec`'s module on the CPU from `seed`, and load `weights` if there are any.

    Raises:
        UserError: If a user's class raises, is no `nn.Module`, or does not match `weights`.
    """
    reference = spec.component.reference
    model_class = load_component(reference)
    with report_component_errors(reference), seed_generators(seed, 0):
        model = model_class(
            input_sizes=dict(spec.input_sizes),
            output_size=spec.output_size,
            **deepcopy({**spec.component.options, **spec.hyperparameters}),
        )
        if not isinstance(model, nn.Module):
            raise UserError(f"'{reference}' must be a subclass of torch.nn.Module.")
        if weights:
            model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model


def export_tensors(tensors: Mapping[str, Tensor]) -> Arrays:
    """Copy `tensors`, such as a state dict, to contiguous arrays. bfloat16 becomes float32."""
    arrays = {}
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"state_dict()['{name}'] is a {type(tensor).__name__}, not a tensor")
        tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        arrays[name] = tensor.numpy(force=True).copy()
    return arrays


def collate_model_batch(
    model: nn.Module, spec: ModelSpec, inputs: Inputs, indices: np.ndarray, device: str
) -> Batch:
    """Collate `inputs` at `indices` on `device`, for the `model` that is built from `spec`."""
    inputs = {modality: inputs[modality] for modality in spec.input_sizes}
    is_fusion = spec.component.reference == FUSION_REFERENCE
    multiples: Any = model.length_multiples if is_fusion else {}
    return collate_batch(inputs, indices, multiples, device)


def run_model(model: nn.Module, spec: ModelSpec, batch: Batch, precision: str) -> Tensor:
    """Return the float32 outputs of `model`, which is built from `spec`, for `batch`.

    With `precision` "bf16", a module other than the built-in network runs under `torch.autocast`.

    Raises:
        UserError: If the outputs are not a tensor of shape (batch_size, output_size).
    """
    reference = spec.component.reference
    if reference == FUSION_REFERENCE:
        with use_precision(precision):
            return model(batch)
    lengths = next(iter(batch.values())).lengths
    with torch.autocast(lengths.device.type, torch.bfloat16, enabled=precision == "bf16"):
        outputs = model(batch)
    expected_shape = (len(lengths), spec.output_size)
    if not isinstance(outputs, Tensor) or outputs.shape != expected_shape:
        is_tensor = isinstance(outputs, Tensor)
        actual = f"shape {tuple(outputs.shape)}" if is_tensor else f"a {type(outputs).__name__}"
        raise UserError(
            f"'{reference}': forward returned {actual}; expected a tensor of shape "
            f"(batch_size, output_size) = {expected_shape}."
        )
    return outputs.float()
