"""The operations of `functional` on a CPU, for one model, as autograd functions over numba kernels.

Each takes the arguments of its definition and then the dtype of the factors of matrix products.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from howsaid.models.batch import Layout
from howsaid.models.functional import RMSPROP_DECAY, RMSPROP_EPSILON
from howsaid.models.kernels import convolution, gru, linear, rmsprop, scaling
from howsaid.models.kernels.matrices import BufferAllocator, allocate_array
from howsaid.models.kernels.tiles import FEATURES
from howsaid.models.kernels.vectors import LANES

ALLOCATORS = {
    torch.float32: BufferAllocator(is_bf16=False),
    torch.bfloat16: BufferAllocator(is_bf16=True),
}


def gather_sequences(
    table: Tensor,
    offsets: Tensor,
    lengths: Tensor,
    mean: Tensor,
    scale: Tensor,
    layout: Layout,
    dtype: torch.dtype,
) -> Any:
    if lengths.ndim != 1:
        return NotImplemented
    spare_rows = -(-LANES // table.shape[1])
    output = allocate_array(layout.row_count + spare_rows, table.shape[1])[: layout.row_count]
    # Without F16C, converting float16 would call a library function that numba does not link.
    is_half = table.dtype == torch.float16 and "+f16c" in FEATURES
    table = table.view(torch.uint16) if is_half else table.float()
    arguments = (table.flatten(), offsets, lengths, mean, scale, layout.lengths)
    scaling.copy_scaled_sequences(output, *(tensor.contiguous().numpy() for tensor in arguments))
    return torch.from_numpy(output)


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Any:
    if inputs.ndim != 2:
        return NotImplemented
    _check_shapes(weight.shape == (inputs.shape[1], len(bias)), inputs, weight)
    return Linear.apply(inputs, weight, bias, ALLOCATORS[dtype])


def convolve_and_pool(
    frames: Tensor, weight: Tensor, bias: Tensor, has_successor: Tensor, dtype: torch.dtype
) -> Any:
    if frames.ndim != 2:
        return NotImplemented
    _check_shapes(weight.shape == (2, frames.shape[1], len(bias)), frames, weight)
    return Convolution.apply(frames, weight, bias, has_successor.numpy(), ALLOCATORS[dtype])


def run_gru(
    input_gates: Tensor, weight: Tensor, bias: Tensor, layout: Layout, dtype: torch.dtype
) -> Any:
    if input_gates.ndim != 2:
        return NotImplemented
    width = weight.shape[1]
    _check_shapes(input_gates.shape[1] == 2 * weight.shape[2] == bias.numel() == 6 * width, weight)
    padding = -width % LANES
    if not padding:
        spans = np.empty((*layout.lengths.shape, 2), np.int64)
        gru.sort_spans(spans, layout.lengths.numpy())
        return Recurrence.apply(input_gates, weight, bias, spans, ALLOCATORS[dtype])

    # Units whose weights are all zero fill the last vector, and affect no other unit.
    def pad_gates(gates: Tensor) -> Tensor:
        return pad(gates.unflatten(-1, (-1, width)), (0, padding)).flatten(-2)

    weight = pad(pad_gates(weight), (0, 0, 0, padding))
    states = run_gru(pad_gates(input_gates), weight, pad_gates(bias), layout, dtype)
    return states.unflatten(1, (2, -1))[:, :, :width].flatten(1)


def compute_means(values: Tensor, layout: Layout, dtype: torch.dtype) -> Any:
    return Mean.apply(values, layout.lengths.numpy()) if values.ndim == 2 else NotImplemented


def apply_rmsprop(
    parameter: Tensor,
    square_average: Tensor,
    gradient: Tensor,
    learning_rate: float | Tensor,
    dtype: torch.dtype,
) -> Any:
    is_supported = parameter.dtype == torch.float32 and parameter.is_contiguous()
    if isinstance(learning_rate, Tensor) or not is_supported:
        return NotImplemented
    rows = (
        tensor.numpy().reshape(1, -1)
        for tensor in (parameter, square_average, gradient.contiguous())
    )
    return rmsprop.update_parameters(*rows, learning_rate, RMSPROP_DECAY, RMSPROP_EPSILON)


def _check_shapes(is_compatible: bool, *tensors: Tensor) -> None:
    """Kernels check no bounds, so incompatible shapes must raise here."""
    if not is_compatible:
        raise ValueError(f"incompatible shapes: {[tuple(tensor.shape) for tensor in tensors]}")


def _to_array(tensor: Tensor) -> np.ndarray:
    """Return a contiguous float32 view or copy of `tensor`. Gradient mode must be off."""
    tensor = tensor if tensor.dtype == torch.float32 else tensor.float()
    return np.ascontiguousarray(tensor.numpy())


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, allocator: BufferAllocator
    ) -> Tensor:
        ctx.inputs, ctx.weight, ctx.allocator = _to_array(inputs), _to_array(weight), allocator
        return torch.from_numpy(
            linear.compute_outputs(ctx.inputs, ctx.weight, _to_array(bias), allocator)
        )

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        gradient, input_gradient = _to_array(output_gradients[0]), None
        if ctx.needs_input_grad[0]:
            input_gradient = torch.from_numpy(
                linear.compute_input_gradient(gradient, ctx.weight, ctx.allocator)
            )
        gradients = linear.compute_weight_gradients(ctx.inputs, gradient, ctx.allocator)
        return input_gradient, *map(torch.from_numpy, gradients), None


class Mean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, lengths: np.ndarray) -> Tensor:
        ctx.lengths, ctx.divisors = lengths, lengths.astype(np.float32)[:, None]
        sums = np.add.reduceat(_to_array(values), lengths.cumsum() - lengths)
        return torch.from_numpy(sums / ctx.divisors)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        gradient = _to_array(output_gradients[0]) / ctx.divisors
        return torch.from_numpy(gradient.repeat(ctx.lengths, axis=0)), None


class Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        frames: Tensor,
        weight: Tensor,
        bias: Tensor,
        has_successor: np.ndarray,
        allocator: BufferAllocator,
    ) -> Tensor:
        inputs = _to_array(frames)
        output, *saved = convolution.compute_outputs(
            inputs, _to_array(weight), _to_array(bias), has_successor, allocator
        )
        ctx.saved = (inputs, *saved, has_successor, allocator, ctx.needs_input_grad[0])
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        gradients = convolution.compute_gradients(_to_array(output_gradients[0]), *ctx.saved)
        frame_gradient, weight_gradient, bias_gradient = map(torch.from_numpy, gradients)
        return (
            frame_gradient if ctx.needs_input_grad[0] else None,
            weight_gradient,
            bias_gradient,
            None,
            None,
        )


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        input_gates: Tensor,
        weight: Tensor,
        bias: Tensor,
        spans: np.ndarray,
        allocator: BufferAllocator,
    ) -> Tensor:
        matrices = _to_array(weight)
        states, saved = gru.compute_states(
            _to_array(input_gates), matrices, _to_array(bias), spans, allocator
        )
        ctx.saved = (saved, matrices, spans, allocator)
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        gradients = gru.compute_gradients(_to_array(output_gradients[0]), *ctx.saved)
        return *map(torch.from_numpy, gradients), None, None
