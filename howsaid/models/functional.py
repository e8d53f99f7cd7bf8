"""The operations that dominate training time, defined in plain torch for any device.

Where `howsaid.models.kernels` has an implementation for the device and the shapes, it runs instead.
In shapes, `...` is empty for one model and is the model axis for a stack of models.
"""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import torch
from torch import Tensor

from howsaid.models.batch import Layout, SequenceBatch, select_rows

RMSPROP_DECAY, RMSPROP_EPSILON = 0.9, 1e-7
DISABLE_KERNELS_VARIABLE = "HOWSAID_DISABLE_KERNELS"

_factor_dtype = ContextVar("factor_dtype", default=torch.float32)


@contextmanager
def use_precision(precision: str) -> Iterator[None]:
    """Round the factors of this module's matrix products to `precision`: "fp32" or "bf16"."""
    token = _factor_dtype.set({"fp32": torch.float32, "bf16": torch.bfloat16}[precision])
    try:
        yield
    finally:
        _factor_dtype.reset(token)


@cache
def _import_kernels(device_type: str) -> ModuleType | None:
    if device_type == "cpu" and find_spec("numba"):
        from howsaid.models.kernels import cpu

        return cpu
    if device_type == "cuda" and _is_triton_usable():
        from howsaid.models.kernels import cuda

        return cuda
    return None


def _is_triton_usable() -> bool:
    """Triton supports compute capability 8.0 and later, and builds its launchers from C."""
    has_compiler = "CC" in os.environ or shutil.which("gcc") or shutil.which("clang")
    has_headers = Path(sysconfig.get_path("include"), "Python.h").is_file()
    is_supported = torch.version.cuda and torch.cuda.get_device_capability() >= (8, 0)
    return bool(has_compiler and has_headers and is_supported and find_spec("triton"))


def _dispatch_to_kernel[Function: Callable[..., Any]](definition: Function) -> Function:
    """Call the kernel with `definition`'s name, unless it is absent or returns NotImplemented."""

    @wraps(definition)
    def run_operation(tensor: Tensor, *arguments: Any) -> Any:
        if os.environ.get(DISABLE_KERNELS_VARIABLE, "0") in ("", "0"):
            kernel = getattr(_import_kernels(tensor.device.type), definition.__name__, None)
            result = kernel(tensor, *arguments, _factor_dtype.get()) if kernel else NotImplemented
            if result is not NotImplemented:
                return result
        return definition(tensor, *arguments)

    return cast(Function, run_operation)


@_dispatch_to_kernel
def gather_sequences(
    table: Tensor, offsets: Tensor, lengths: Tensor, mean: Tensor, scale: Tensor, layout: Layout, /
) -> Tensor:
    """Collate a batch: copy sequences from `table`, standardize them and pad them.

    Args:
        table: (table rows, width), the unscaled features.
        offsets: (..., batch_size), the first row of each sequence in `table`.
        lengths: (..., batch_size), its number of rows there.
        mean: (..., batch_size, width), subtracted from its rows.
        scale: (..., batch_size, width), by which they are then multiplied.
        layout: Its rows in the result, at least `lengths`. All other rows are zero.

    Returns:
        (..., rows, width), in float32.
    """
    is_source = layout.positions < layout.expand_to_rows(lengths)
    values = table[(layout.expand_to_rows(offsets) + layout.positions) * is_source]
    sequences = layout.sequence_indices.clamp(max=lengths.shape[-1] - 1)
    values = (values.float() - select_rows(mean, sequences)) * select_rows(scale, sequences)
    return torch.where(is_source.unsqueeze(-1), values, 0)


@_dispatch_to_kernel
def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor, /) -> Tensor:
    """Map (..., rows, in) `inputs` through a (..., in, out) `weight` and a (..., out) `bias`."""
    dtype = _factor_dtype.get()
    return inputs.to(dtype) @ weight.to(dtype) + bias.unsqueeze(-2)


@_dispatch_to_kernel
def convolve_and_pool(
    frames: Tensor, weight: Tensor, bias: Tensor, has_successor: Tensor, /
) -> Tensor:
    """Apply a convolution of width 2, ReLU and max-pooling by 2.

    Args:
        frames: (..., 2 × rows, channels).
        weight: (..., 2, channels, kernels).
        bias: (..., kernels).
        has_successor: (..., rows), false for each utterance's last output row, whose window ends
            in a zero frame.

    Returns:
        (..., rows, kernels). The GPU kernel rounds it to the precision of the next product.
    """
    even, odd = frames.unflatten(-2, (-1, 2)).unbind(-2)
    following = torch.where(has_successor.unsqueeze(-1), even.roll(-1, -2), 0)
    windows = torch.cat([even, odd, odd, following], -1).view(*frames.shape[:-1], -1)
    responses = apply_linear(windows, weight.flatten(-3, -2), bias)
    return responses.unflatten(-2, (-1, 2)).max(-2).values.relu()


@_dispatch_to_kernel
def run_gru(input_gates: Tensor, weight: Tensor, bias: Tensor, layout: Layout, /) -> Tensor:
    """Run the recurrence of a bidirectional GRU.

    Args:
        input_gates: (..., rows, 6 × width), the inputs' term of each direction's reset, update and
            candidate gates.
        weight: (..., 2, width, 3 × width), the recurrent weights of each direction.
        bias: (..., 2, 3 × width).
        layout: The sequences in `input_gates`.

    Returns:
        (..., rows, 2 × width): the forward states, then the backward states.
    """
    # Row 2 × r + d holds direction d of row r. States after a sequence's end are never read.
    positions, batch_size = layout.padded_positions[:, None], layout.lengths.shape[-1]
    forward_rows = (layout.starts.unsqueeze(-2) + positions).clamp(max=layout.row_count - 1)
    backward_rows = (layout.ends.unsqueeze(-2) - 1 - positions).clamp(min=0)
    rows = torch.stack([2 * forward_rows, 2 * backward_rows + 1], -2)
    steps = select_rows(input_gates.unflatten(-1, (2, -1)).flatten(-3, -2), rows.flatten(-3))
    state = weight.new_zeros(*weight.shape[:-2], batch_size, weight.shape[-2])
    states = []
    for step in steps.unflatten(-2, rows.shape[-3:]).unbind(-4):
        input_reset, input_update, input_candidate = step.chunk(3, -1)
        reset, update, candidate = (state @ weight + bias.unsqueeze(-2)).chunk(3, -1)
        candidate = torch.tanh(input_candidate + torch.sigmoid(input_reset + reset) * candidate)
        state = torch.lerp(candidate, state, torch.sigmoid(input_update + update))
        states.append(state)
    sequences = layout.sequence_indices.clamp(max=batch_size - 1)
    backward_steps = (layout.expand_to_rows(layout.lengths) - 1 - layout.positions).clamp(min=0)
    indices = torch.stack([2 * layout.positions, 2 * backward_steps + 1], -1) * batch_size
    outputs = select_rows(
        torch.stack(states, -4).flatten(-4, -2), (indices + sequences.unsqueeze(-1)).flatten(-2)
    )
    return outputs.view(*input_gates.shape[:-1], -1)


@_dispatch_to_kernel
def compute_means(values: Tensor, layout: Layout, /) -> Tensor:
    """Average (..., rows, width) `values` over each sequence of `layout`."""
    return SequenceBatch(values, layout).compute_mean()


@_dispatch_to_kernel
def apply_rmsprop(
    parameter: Tensor, square_average: Tensor, gradient: Tensor, learning_rate: float | Tensor, /
) -> None:
    """Update `parameter` and `square_average` in place as Keras does, with epsilon under the root.

    For a stack, `learning_rate` has a value for each model, and 0 leaves that model unchanged.
    """
    updated = torch.lerp(square_average, gradient.square(), 1 - RMSPROP_DECAY)
    if isinstance(learning_rate, Tensor):
        learning_rate = learning_rate.view(-1, *[1] * (parameter.ndim - 1))
        updated = torch.where(learning_rate > 0, updated, square_average)
    square_average.copy_(updated)
    parameter.sub_(learning_rate * gradient * (updated + RMSPROP_EPSILON).rsqrt())
