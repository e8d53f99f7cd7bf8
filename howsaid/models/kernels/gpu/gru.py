"""The recurrence of a bidirectional GRU. One program runs all steps of a block of sequences."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from howsaid.models.batch import Layout
from howsaid.models.kernels.gpu.common import MIN_BLOCK_SIZE, multiply_add, select_block_size

# A direction's weights must fit in a multiprocessor's shared memory.
MAX_WIDTH = 64


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        input_gates: Tensor,
        weight: Tensor,
        bias: Tensor,
        layout: Layout,
        dtype: torch.dtype,
    ) -> Tensor:
        (model_count, batch_size), width = layout.lengths.shape, weight.shape[-2]
        weight, row_count = weight.to(dtype).contiguous(), layout.row_count
        states = input_gates.new_zeros(model_count, row_count, 2 * width)
        # The reset, update and candidate gates, and the candidate's recurrent term.
        activations = input_gates.new_empty(model_count, row_count, 2, 4 * width)
        ctx.grid = (triton.cdiv(batch_size, MIN_BLOCK_SIZE), 2, model_count)
        ctx.arguments = (
            *(weight, layout.starts, layout.lengths.contiguous(), row_count, batch_size),
            *(width, MIN_BLOCK_SIZE, select_block_size(width, MAX_WIDTH)),
        )
        _compute_states[ctx.grid](
            states,
            activations,
            input_gates.contiguous(),
            bias.contiguous(),
            *ctx.arguments,
            num_stages=2,
        )
        ctx.save_for_backward(states, activations)
        return states

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        (states, activations), weight = ctx.saved_tensors, ctx.arguments[0]
        (model_count, row_count, _), width = states.shape, weight.shape[-2]
        # Padding rows are not written, and must stay zero.
        input_gradient = states.new_zeros(model_count, row_count, 6 * width)
        gate_gradient = weight.new_zeros(model_count, 2, row_count, 3 * width)
        previous_states = weight.new_zeros(model_count, 2, row_count, width)
        _compute_gradients[ctx.grid](
            *(input_gradient, gate_gradient, previous_states),
            *(output_gradients[0].contiguous(), states, activations, *ctx.arguments),
            num_stages=2,
        )
        bias_gradient = gate_gradient.sum(2, dtype=torch.float32)
        return input_gradient, previous_states.mT @ gate_gradient, bias_gradient, None, None


@triton.jit
def _load_sequences(
    starts: tl.tensor, lengths: tl.tensor, batch_size: tl.tensor, batch_block: tl.constexpr
) -> tuple:
    """Return the first row that this program's direction reads in each sequence, and the length."""
    indices = tl.program_id(0) * batch_block + tl.arange(0, batch_block)
    offsets = tl.program_id(2) * batch_size + indices
    start = tl.load(starts + offsets, indices < batch_size, 0)
    length = tl.load(lengths + offsets, indices < batch_size, 0)
    return start + tl.program_id(1) * (length - 1), length.to(tl.int32)


@triton.jit
def _load_gates(pointers: tl.tensor, mask: tl.tensor, width: tl.constexpr) -> tuple:
    return (
        tl.load(pointers, mask, 0.0),
        tl.load(pointers + width, mask, 0.0),
        tl.load(pointers + 2 * width, mask, 0.0),
    )


@triton.jit
def _store_gates(
    pointers: tl.tensor,
    reset: tl.tensor,
    update: tl.tensor,
    candidate: tl.tensor,
    mask: tl.tensor,
    width: tl.constexpr,
) -> None:
    tl.store(pointers, reset, mask)
    tl.store(pointers + width, update, mask)
    tl.store(pointers + 2 * width, candidate, mask)


@triton.jit(do_not_specialize=["row_count", "batch_size"])
def _compute_states(
    states: tl.tensor,
    activations: tl.tensor,
    input_gates: tl.tensor,
    bias: tl.tensor,
    weight: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    row_count: tl.tensor,
    batch_size: tl.tensor,
    width: tl.constexpr,
    batch_block: tl.constexpr,
    width_block: tl.constexpr,
) -> None:
    model, direction = tl.program_id(2).to(tl.int64), tl.program_id(1)
    first_rows, length = _load_sequences(starts, lengths, batch_size, batch_block)
    units = tl.arange(0, width_block)[None, :]
    inputs = tl.arange(0, width_block)[:, None]
    weight += (2 * model + direction) * 3 * width * width
    reset_weight, update_weight, candidate_weight = _load_gates(
        weight + inputs * 3 * width + units, (inputs < width) & (units < width), width
    )
    reset_bias, update_bias, candidate_bias = _load_gates(
        bias + (2 * model + direction) * 3 * width + units, units < width, width
    )
    zeros = tl.zeros((batch_block, width_block), tl.float32)
    state = zeros
    for step in range(tl.max(length)):
        rows = first_rows + (1 - 2 * direction) * step
        slots = (2 * (model * row_count + rows) + direction)[:, None]
        mask = (step < length)[:, None] & (units < width)
        reset, update, candidate = _load_gates(input_gates + slots * 3 * width + units, mask, width)
        reset = tl.sigmoid(multiply_add(state, reset_weight, zeros) + reset_bias + reset)
        update = tl.sigmoid(multiply_add(state, update_weight, zeros) + update_bias + update)
        recurrent = multiply_add(state, candidate_weight, zeros) + candidate_bias
        candidate = 2 * tl.sigmoid(2 * (candidate + reset * recurrent)) - 1
        state = candidate + update * (state - candidate)
        tl.store(states + slots * width + units, state, mask)
        saved = activations + slots * 4 * width + units
        _store_gates(saved, reset, update, candidate, mask, width)
        tl.store(saved + 3 * width, recurrent, mask)


@triton.jit(do_not_specialize=["row_count", "batch_size"])
def _compute_gradients(
    input_gradient: tl.tensor,
    gate_gradient: tl.tensor,
    previous_states: tl.tensor,
    gradient: tl.tensor,
    states: tl.tensor,
    activations: tl.tensor,
    weight: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    row_count: tl.tensor,
    batch_size: tl.tensor,
    width: tl.constexpr,
    batch_block: tl.constexpr,
    width_block: tl.constexpr,
) -> None:
    model, direction = tl.program_id(2).to(tl.int64), tl.program_id(1)
    first_rows, length = _load_sequences(starts, lengths, batch_size, batch_block)
    units = tl.arange(0, width_block)[None, :]
    outputs = tl.arange(0, width_block)[:, None]
    weight += (2 * model + direction) * 3 * width * width
    reset_weight, update_weight, candidate_weight = _load_gates(
        weight + units * 3 * width + outputs, (outputs < width) & (units < width), width
    )
    stride, step_count = 1 - 2 * direction, tl.max(length)
    state_gradient = tl.zeros((batch_block, width_block), tl.float32)
    for index in range(step_count):
        step = step_count - 1 - index
        rows = (first_rows + stride * step)[:, None]
        slots = 2 * (model * row_count + rows) + direction
        mask = (step < length)[:, None] & (units < width)
        saved = activations + slots * 4 * width + units
        reset, update, candidate = _load_gates(saved, mask, width)
        recurrent = tl.load(saved + 3 * width, mask, 0.0)
        has_previous = mask & (tl.full((batch_block, 1), step, tl.int32) > 0)
        previous = tl.load(states + (slots - 2 * stride) * width + units, has_previous, 0.0)
        state_gradient += tl.load(gradient + slots * width + units, mask, 0.0)
        blend_gradient = state_gradient * (1 - update)
        update_gradient = blend_gradient * update * (previous - candidate)
        candidate_gradient = blend_gradient * (1 - candidate * candidate)
        recurrent_gradient = candidate_gradient * reset
        reset_gradient = recurrent_gradient * (1 - reset) * recurrent
        pointers = input_gradient + slots * 3 * width + units
        _store_gates(pointers, reset_gradient, update_gradient, candidate_gradient, mask, width)
        direction_rows = (2 * model + direction) * row_count + rows
        pointers = gate_gradient + direction_rows * 3 * width + units
        _store_gates(pointers, reset_gradient, update_gradient, recurrent_gradient, mask, width)
        tl.store(previous_states + direction_rows * width + units, previous, mask)
        state_gradient = multiply_add(reset_gradient, reset_weight, state_gradient * update)
        state_gradient = multiply_add(update_gradient, update_weight, state_gradient)
        state_gradient = multiply_add(recurrent_gradient, candidate_weight, state_gradient)
