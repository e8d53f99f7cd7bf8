"""A width-2 convolution with its ReLU and max-pooling, in three products where four are usual.

For frames a, b and c, the two responses in a pooling window share a term:

    a·W0 + b·W1 = (a - b)·W0 + b·(W0 + W1)
    b·W0 + c·W1 = (c - b)·W1 + b·(W0 + W1)

So their maximum is the shared term plus the larger of the other two.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from howsaid.models.kernels.compiling import compile_entry_point, compile_subroutine
from howsaid.models.kernels.matrices import (
    BLOCK_SIZE,
    Array,
    BufferAllocator,
    allocate_array,
    multiply_matrices,
    multiply_transposed,
    pack_panels,
    pack_transposed,
    prefetch_rows,
    round_up_size,
)
from howsaid.models.kernels.tiles import store_row_pair
from howsaid.models.kernels.vectors import (
    LANES,
    clip_below,
    compare_greater,
    load_masked,
    load_vector,
    select_lanes,
    store_masked,
    store_vector,
)

FIRST, SHARED, SECOND = range(3)
FORWARD_BLOCK_SIZE = BLOCK_SIZE // 4


def compute_outputs(
    frames: Array, weight: Array, bias: Array, has_successor: Array, allocator: BufferAllocator
) -> tuple[Array, Array, Array]:
    """Return the pooled rows, and the terms' weights and the argmax for the backward pass."""
    _, channel_count, kernel_count = weight.shape
    output = allocate_array(len(has_successor), kernel_count)
    factors = np.array([weight[0], weight[0] + weight[1], weight[1]])
    argmax_bits = allocate_array(len(output), -(-kernel_count // LANES), 2, dtype=torch.uint16)
    buffers = _get_forward_buffers(allocator, channel_count, kernel_count)
    _run_forward(output, argmax_bits, frames, factors, bias[None], has_successor, *buffers)
    return output, factors, argmax_bits


def compute_gradients(
    gradient: Array,
    frames: Array,
    factors: Array,
    argmax_bits: Array,
    has_successor: Array,
    allocator: BufferAllocator,
    needs_frame_gradient: bool,
) -> tuple[Array, Array, Array]:
    """Return the gradients of the frames (empty unless needed), the weight and the bias."""
    _, channel_count, kernel_count = factors.shape
    frame_gradient = allocate_array(len(frames) if needs_frame_gradient else 0, channel_count)
    frame_gradient[:1] = 0
    factor_gradient = allocate_array(*factors.shape)
    bias_gradient = np.zeros((1, round_up_size(kernel_count, LANES)), np.float32)
    buffers = _get_backward_buffers(allocator, channel_count, kernel_count)
    gradients = (frame_gradient, factor_gradient, bias_gradient)
    _run_backward(*gradients, gradient, frames, factors, argmax_bits, has_successor, *buffers)
    weight_gradient = factor_gradient[::2] + factor_gradient[SHARED]
    return frame_gradient, weight_gradient, bias_gradient[0, :kernel_count]


@lru_cache(8)
def _get_forward_buffers(
    allocator: BufferAllocator, channel_count: int, kernel_count: int
) -> tuple[Array, ...]:
    return (
        allocator.allocate_rows(3, FORWARD_BLOCK_SIZE, channel_count),
        allocator.allocate_panels(3, channel_count, kernel_count),
        allocate_array(3, FORWARD_BLOCK_SIZE, round_up_size(kernel_count, LANES)),
    )


@lru_cache(8)
def _get_backward_buffers(
    allocator: BufferAllocator, channel_count: int, kernel_count: int
) -> tuple[Array, ...]:
    return (
        allocator.allocate_panels(3, BLOCK_SIZE, channel_count),
        allocator.allocate_panels(3, BLOCK_SIZE, kernel_count),
        allocator.allocate_rows(3, BLOCK_SIZE, kernel_count),
        allocator.allocate_panels(3, kernel_count, channel_count),
        allocate_array(3, BLOCK_SIZE, round_up_size(channel_count, LANES)),
    )


@compile_subroutine
def _load_terms(frames: Array, row: int, offset: int, has_successor: bool) -> Any:
    shared = load_masked(frames, 2 * row + 1, offset)
    following = load_masked(frames, 2 * row + 2 if has_successor else len(frames), offset)
    return load_masked(frames, 2 * row, offset) - shared, shared, following - shared


@compile_entry_point
def _run_forward(
    output: Array,
    argmax_bits: Array,
    frames: Array,
    factors: Array,
    bias: Array,
    has_successor: Array,
    terms: Array,
    panels: Array,
    products: Array,
) -> None:
    channel_count, kernel_count = frames.shape[1], output.shape[1]
    for term in range(3):
        pack_panels(panels[term], factors[term], np.intp(0), channel_count)
    for start in range(0, len(output), FORWARD_BLOCK_SIZE):
        row_count = min(FORWARD_BLOCK_SIZE, len(output) - start)
        for row in range(row_count):
            for offset in range(0, channel_count, LANES):
                first, shared, second = _load_terms(
                    frames, start + row, offset, has_successor[start + row]
                )
                store_vector(terms[FIRST], row, offset, first)
                store_vector(terms[SHARED], row, offset, shared)
                store_vector(terms[SECOND], row, offset, second)
        prefetch_rows(frames, 2 * (start + FORWARD_BLOCK_SIZE), 2 * FORWARD_BLOCK_SIZE)
        prefetch_rows(output, start + FORWARD_BLOCK_SIZE, FORWARD_BLOCK_SIZE)
        for term in range(3):
            multiply_matrices(
                products[term], terms[term], panels[term], row_count, channel_count, np.bool_(False)
            )
        for row in range(row_count):
            for offset in range(0, kernel_count, LANES):
                first = load_vector(products[FIRST], row, offset)
                second = load_vector(products[SECOND], row, offset)
                is_second = compare_greater(second, first)
                pooled = select_lanes(is_second, second, first) + load_masked(bias, 0, offset)
                pooled = pooled + load_vector(products[SHARED], row, offset)
                store_masked(output, start + row, offset, clip_below(pooled, 0.0))
                is_active = compare_greater(pooled, 0.0)
                argmax_bits[start + row, offset // LANES, 0] = is_active & ~is_second
                argmax_bits[start + row, offset // LANES, 1] = is_active & is_second


@compile_subroutine
def _route_gradient(gradient: Array, argmax_bits: Array, row: int, offset: int) -> Any:
    """Split the gradient among the three products. Beyond the last row, it is zero."""
    incoming = load_masked(gradient, row, offset)
    bits = argmax_bits[min(row, len(argmax_bits) - 1), offset // LANES]
    first, second = select_lanes(bits[0], incoming, 0.0), select_lanes(bits[1], incoming, 0.0)
    return first, first + second, second


@compile_entry_point
def _run_backward(
    frame_gradient: Array,
    factor_gradient: Array,
    bias_gradient: Array,
    gradient: Array,
    frames: Array,
    factors: Array,
    argmax_bits: Array,
    has_successor: Array,
    terms: Array,
    routed: Array,
    routed_rows: Array,
    transposed: Array,
    term_gradient: Array,
) -> None:
    channel_count, kernel_count, last = frames.shape[1], gradient.shape[1], len(gradient) - 1
    needs_frame_gradient = len(frame_gradient) > 0
    for term in range(3 if needs_frame_gradient else 0):
        pack_transposed(transposed[term], factors[term], routed_rows[term])
    for start in range(0, len(gradient), BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, len(gradient) - start)
        for row in range(0, row_count, 2):
            current_row = start + row
            for offset in range(0, channel_count, LANES):
                upper = _load_terms(frames, current_row, offset, has_successor[current_row])
                lower = _load_terms(
                    frames, current_row + 1, offset, has_successor[min(current_row + 1, last)]
                )
                for term in range(3):
                    store_row_pair(terms[term], row, offset, upper[term], lower[term])
            for offset in range(0, kernel_count, LANES):
                upper = _route_gradient(gradient, argmax_bits, current_row, offset)
                lower = _route_gradient(gradient, argmax_bits, current_row + 1, offset)
                total = upper[SHARED] + lower[SHARED] + load_vector(bias_gradient, 0, offset)
                store_vector(bias_gradient, 0, offset, total)
                for term in range(3):
                    store_row_pair(routed[term], row, offset, upper[term], lower[term])
                    if needs_frame_gradient:
                        store_vector(routed_rows[term], row, offset, upper[term])
                        store_vector(routed_rows[term], row + 1, offset, lower[term])
        word_count = (row_count * routed_rows.itemsize + 3) // 4
        # The next rows are prefetched a third at a time, overlapping with the products.
        prefetch_count = -(-BLOCK_SIZE // 3)
        for term in range(3):
            prefetch_start = start + BLOCK_SIZE + term * prefetch_count
            prefetch_rows(frames, 2 * prefetch_start, 2 * prefetch_count)
            prefetch_rows(gradient, prefetch_start, prefetch_count)
            multiply_transposed(
                factor_gradient[term], terms[term], routed[term], word_count, start > 0
            )
        if not needs_frame_gradient:
            continue
        for term in range(3):
            prefetch_start = start + BLOCK_SIZE + term * prefetch_count
            prefetch_rows(frame_gradient, 2 * prefetch_start, 2 * prefetch_count)
            product, left, right = term_gradient[term], routed_rows[term], transposed[term]
            multiply_matrices(product, left, right, row_count, kernel_count, np.bool_(False))
        for row in range(row_count):
            even, successor_gain = 2 * (start + row), np.float32(has_successor[start + row])
            for offset in range(0, channel_count, LANES):
                first = load_vector(term_gradient[FIRST], row, offset)
                shared = load_vector(term_gradient[SHARED], row, offset)
                second = load_vector(term_gradient[SECOND], row, offset)
                carried = load_masked(frame_gradient, even, offset)
                store_masked(frame_gradient, even, offset, carried + first)
                store_masked(frame_gradient, even + 1, offset, shared - first - second)
                store_masked(frame_gradient, even + 2, offset, second * successor_gain)
