"""A dense layer and its gradients."""

from functools import lru_cache

import numpy as np

from howsaid.models.kernels.compiling import compile_entry_point
from howsaid.models.kernels.matrices import (
    BLOCK_SIZE,
    Array,
    BufferAllocator,
    allocate_array,
    multiply_columns,
    multiply_matrices,
    multiply_transposed,
    pack_left_factor,
    pack_panels,
    pack_transposed,
)
from howsaid.models.kernels.vectors import LANES, load_masked, store_masked


def compute_outputs(inputs: Array, weight: Array, bias: Array, allocator: BufferAllocator) -> Array:
    output = allocate_array(len(inputs), weight.shape[1])
    output[:] = bias
    _compute_product(output, inputs, weight, False, *_get_product_buffers(allocator, *weight.shape))
    return output


def compute_input_gradient(gradient: Array, weight: Array, allocator: BufferAllocator) -> Array:
    output = allocate_array(len(gradient), len(weight))
    _compute_product(
        output, gradient, weight, True, *_get_product_buffers(allocator, *weight.T.shape)
    )
    return output


def compute_weight_gradients(
    inputs: Array, gradient: Array, allocator: BufferAllocator
) -> tuple[Array, Array]:
    """Return the gradients of the weight and of the bias."""
    weight_gradient = allocate_array(inputs.shape[1], gradient.shape[1])
    bias_gradient = np.zeros((1, gradient.shape[1]), np.float32)
    buffers = _get_gradient_buffers(allocator, *weight_gradient.shape)
    _accumulate_weight_gradients(
        weight_gradient, bias_gradient, inputs, gradient, allocator.is_bf16, *buffers
    )
    return weight_gradient, bias_gradient[0]


@lru_cache(16)
def _get_product_buffers(
    allocator: BufferAllocator, depth: int, column_count: int
) -> tuple[Array, ...]:
    left = allocator.allocate_rows(BLOCK_SIZE, depth)
    return left, allocator.allocate_panels(depth, column_count)


@lru_cache(16)
def _get_gradient_buffers(
    allocator: BufferAllocator, input_size: int, output_size: int
) -> tuple[Array, ...]:
    return tuple(allocator.allocate_panels(BLOCK_SIZE, size) for size in (input_size, output_size))


@compile_entry_point
def _compute_product(
    output: Array, inputs: Array, weight: Array, transposed: bool, left: Array, panels: Array
) -> None:
    """Add `inputs @ weight` to the bias in `output`, or set it to `inputs @ weight.T`."""
    if transposed:
        pack_transposed(panels, weight, left)
    else:
        pack_panels(panels, weight, np.intp(0), len(weight))
    for start in range(0, len(inputs), BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, len(inputs) - start)
        pack_left_factor(left, inputs, start, row_count)
        multiply_matrices(output[start:], left, panels, row_count, inputs.shape[1], not transposed)


@compile_entry_point
def _accumulate_weight_gradients(
    weight_gradient: Array,
    bias_gradient: Array,
    inputs: Array,
    gradient: Array,
    is_bf16: bool,
    left: Array,
    right: Array,
) -> None:
    for start in range(0, len(inputs), BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, len(inputs) - start)
        pack_panels(right, gradient, start, row_count)
        if is_bf16:
            pack_panels(left, inputs, start, row_count)
            multiply_transposed(weight_gradient, left, right, -(-row_count // 2), start > 0)
        else:
            multiply_columns(weight_gradient, inputs[start:], right, row_count, start > 0)
        for offset in range(0, gradient.shape[1], LANES):
            total = load_masked(bias_gradient, 0, offset)
            for row in range(start, start + row_count):
                total = total + load_masked(gradient, row, offset)
            store_masked(bias_gradient, 0, offset, total)
