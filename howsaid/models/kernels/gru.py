"""The recurrence of a bidirectional GRU, for widths that are multiples of LANES."""

from functools import lru_cache
from typing import Any

import numpy as np

from howsaid.models.kernels import linear
from howsaid.models.kernels.compiling import compile_entry_point, compile_subroutine
from howsaid.models.kernels.matrices import (
    Array,
    BufferAllocator,
    allocate_array,
    multiply_matrices,
    pack_panels,
    pack_transposed,
)
from howsaid.models.kernels.vectors import (
    LANES,
    clip_below,
    compute_exp2,
    create_zeros,
    load_vector,
    store_vector,
)

# The activations that the forward pass saves for each step.
PREVIOUS, RESET, UPDATE, CANDIDATE, RECURRENT = range(5)
LOG2_E, LN_2 = float(np.log2(np.e)), float(np.log(2))
# Adding this to a float32 rounds it to an integer.
ROUNDING_OFFSET = 1.5 * 2**23


def compute_states(
    input_gates: Array, weight: Array, bias: Array, spans: Array, allocator: BufferAllocator
) -> tuple[Array, Array]:
    """Return the states, and the activations that `compute_gradients` needs."""
    row_count, width, slot_count = len(input_gates), weight.shape[1], len(spans)
    states, saved = allocate_array(row_count, 2 * width), allocate_array(2, 5, row_count, width)
    buffers = _get_buffers(allocator, max(slot_count, LANES), width, 3 * width)
    _run_forward(states, saved, input_gates, weight, bias, spans, *buffers)
    return states, saved


def compute_gradients(
    gradient: Array, saved: Array, weight: Array, spans: Array, allocator: BufferAllocator
) -> tuple[Array, Array, Array]:
    """Return the gradients of `input_gates`, the weight and the bias."""
    row_count, width, slot_count = len(gradient), weight.shape[1], len(spans)
    input_gradient = allocate_array(row_count, 6 * width)
    gate_gradient = allocate_array(2, row_count, 3 * width)
    buffers = _get_buffers(allocator, max(slot_count, LANES), 3 * width, width)
    _run_backward(input_gradient, gate_gradient, gradient, saved, weight, spans, *buffers)
    direction_gradients = [
        linear.compute_weight_gradients(
            saved[direction, PREVIOUS], gate_gradient[direction], allocator
        )
        for direction in (0, 1)
    ]
    weight_gradient, bias_gradient = (
        np.array(pair) for pair in zip(*direction_gradients, strict=True)
    )
    return input_gradient, weight_gradient, bias_gradient


@lru_cache(16)
def _get_buffers(
    allocator: BufferAllocator, slot_count: int, depth: int, column_count: int
) -> tuple[Array, ...]:
    return (
        allocator.allocate_rows(slot_count, depth),
        allocator.allocate_panels(depth, column_count),
        allocate_array(slot_count, column_count),
    )


@compile_subroutine
def _compute_sigmoid(x: Any) -> Any:
    negated = clip_below(0 - clip_below(x, -60.0), -60.0)
    # exp(-x) = 2 ** exponent × exp(r), where |r| < 0.35 needs few terms of the series.
    exponent = (ROUNDING_OFFSET + negated * LOG2_E) - ROUNDING_OFFSET
    r = negated - exponent * LN_2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return 1 / (1 + compute_exp2(exponent) * series)


@compile_subroutine
def _load_gates(matrix: Array, row: int, column: int, width: int) -> Any:
    reset, update = load_vector(matrix, row, column), load_vector(matrix, row, column + width)
    return reset, update, load_vector(matrix, row, column + 2 * width)


@compile_subroutine
def _count_active_sequences(spans: Array, step: int) -> int:
    count = 0
    while count < len(spans) and spans[count, 1] - spans[count, 0] > step:
        count += 1
    return count


@compile_subroutine
def _get_row(spans: Array, slot: int, direction: int, step: int) -> int:
    return spans[slot, 1] - 1 - step if direction else spans[slot, 0] + step


@compile_entry_point
def sort_spans(spans: Array, lengths: Array) -> None:
    """Fill `spans` with each sequence's start and end row, longest first.

    The sequences that are active at a step are then a prefix.
    """
    start = 0
    for index, length in enumerate(lengths):
        slot = index
        while slot and spans[slot - 1, 1] - spans[slot - 1, 0] < length:
            spans[slot, 0], spans[slot, 1] = spans[slot - 1, 0], spans[slot - 1, 1]
            slot -= 1
        spans[slot, 0], spans[slot, 1] = start, start + length
        start += length


@compile_entry_point
def _run_forward(
    states: Array,
    saved: Array,
    input_gates: Array,
    weight: Array,
    bias: Array,
    spans: Array,
    left: Array,
    panels: Array,
    gates: Array,
) -> None:
    width = weight.shape[1]
    for direction in range(2):
        pack_panels(panels, weight[direction], np.intp(0), width)
        activations, stride = saved[direction], 1 - 2 * direction
        for step in range(spans[0, 1] - spans[0, 0]):
            active_count = _count_active_sequences(spans, step)
            # The first state is zero, as is a product of depth 0.
            multiply_matrices(
                gates, left, panels, active_count, width if step else 0, np.bool_(False)
            )
            for slot in range(active_count):
                row = _get_row(spans, slot, direction, step)
                for offset in range(0, width, LANES):
                    state_column = direction * width + offset
                    inputs = _load_gates(input_gates, row, 3 * direction * width + offset, width)
                    products = _load_gates(gates, slot, offset, width)
                    biases = _load_gates(bias, direction, offset, width)
                    reset = _compute_sigmoid(products[0] + biases[0] + inputs[0])
                    update = _compute_sigmoid(products[1] + biases[1] + inputs[1])
                    recurrent = products[2] + biases[2]
                    candidate = 2 * _compute_sigmoid(2 * (reset * recurrent + inputs[2])) - 1
                    previous = create_zeros()
                    if step:
                        previous = load_vector(states, row - stride, state_column)
                    state = candidate + update * (previous - candidate)
                    store_vector(states, row, state_column, state)
                    store_vector(left, slot, offset, state)
                    store_vector(activations[PREVIOUS], row, offset, previous)
                    store_vector(activations[RESET], row, offset, reset)
                    store_vector(activations[UPDATE], row, offset, update)
                    store_vector(activations[CANDIDATE], row, offset, candidate)
                    store_vector(activations[RECURRENT], row, offset, recurrent)


@compile_entry_point
def _run_backward(
    input_gradient: Array,
    gate_gradient: Array,
    gradient: Array,
    saved: Array,
    weight: Array,
    spans: Array,
    left: Array,
    panels: Array,
    carried: Array,
) -> None:
    width = weight.shape[1]
    for direction in range(2):
        pack_transposed(panels, weight[direction], left)
        activations, carried_count = saved[direction], 0
        for step in range(spans[0, 1] - spans[0, 0] - 1, -1, -1):
            active_count = _count_active_sequences(spans, step)
            for slot in range(active_count):
                row = _get_row(spans, slot, direction, step)
                for offset in range(0, width, LANES):
                    previous = load_vector(activations[PREVIOUS], row, offset)
                    reset = load_vector(activations[RESET], row, offset)
                    update = load_vector(activations[UPDATE], row, offset)
                    recurrent = load_vector(activations[RECURRENT], row, offset)
                    candidate = load_vector(activations[CANDIDATE], row, offset)
                    state_gradient = load_vector(gradient, row, direction * width + offset)
                    if slot < carried_count:
                        state_gradient = state_gradient + load_vector(carried, slot, offset)
                    store_vector(carried, slot, offset, state_gradient * update)
                    blend_gradient = state_gradient * (1 - update)
                    update_gradient = blend_gradient * update * (previous - candidate)
                    candidate_gradient = blend_gradient * (1 - candidate * candidate)
                    recurrent_gradient = candidate_gradient * reset
                    reset_gradient = recurrent_gradient * (1 - reset) * recurrent
                    for gate in range(3):
                        column = gate * width + offset
                        value = (reset_gradient, update_gradient, recurrent_gradient)[gate]
                        store_vector(left, slot, column, value)
                        store_vector(gate_gradient[direction], row, column, value)
                        value = (reset_gradient, update_gradient, candidate_gradient)[gate]
                        store_vector(input_gradient, row, 3 * direction * width + column, value)
            if step:
                multiply_matrices(carried, left, panels, active_count, 3 * width, np.bool_(True))
            carried_count = active_count
