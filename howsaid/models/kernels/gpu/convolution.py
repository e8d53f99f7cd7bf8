"""A width-2 convolution with its ReLU and max-pooling.

Output row r pools two responses of the frames a, b and c at rows 2r, 2r + 1 and 2r + 2:
first = a·W0 + b·W1 and second = b·W0 + c·W1.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from howsaid.models.kernels.gpu.common import multiply_add, select_block_size

# The values of `argmax`. An output that ReLU set to zero has neither.
FIRST, SECOND = tl.constexpr(1), tl.constexpr(2)
ROW_BLOCK_SIZE = 64
# The weight gradient is summed in chunks of rows, in parallel and in a fixed order.
CHUNK_SIZE = 1024


class Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        frames: Tensor,
        weight: Tensor,
        bias: Tensor,
        has_successor: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        frames, weight = frames.contiguous(), weight.to(dtype).contiguous()
        (model_count, row_count), (channel_count, kernel_count) = (
            has_successor.shape,
            weight.shape[-2:],
        )
        output = weight.new_empty(model_count, row_count, kernel_count)
        argmax = torch.empty_like(output, dtype=torch.int8)
        channel_block = select_block_size(channel_count, 64 // weight.itemsize)
        kernel_block = select_block_size(kernel_count, 256 // weight.itemsize)
        grid = (
            triton.cdiv(row_count, ROW_BLOCK_SIZE),
            triton.cdiv(kernel_count, kernel_block),
            model_count,
        )
        sizes = (row_count, channel_count, kernel_count, ROW_BLOCK_SIZE)
        _compute_outputs[grid](
            *(output, argmax, frames, weight, bias.contiguous(), has_successor),
            *(*sizes, channel_block, kernel_block),
            num_stages=2,
        )
        ctx.save_for_backward(frames, weight, argmax, has_successor)
        ctx.sizes = sizes
        return output

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> Any:
        frames, weight, argmax, has_successor = ctx.saved_tensors
        gradient, model_count = output_gradients[0].contiguous(), len(frames)
        row_count, channel_count, kernel_count, _ = ctx.sizes
        frame_gradient = None
        if ctx.needs_input_grad[0]:
            frame_gradient = torch.empty_like(frames)
            channel_block = select_block_size(channel_count, 256 // weight.itemsize)
            kernel_block = select_block_size(kernel_count, 64 // weight.itemsize)
            grid = (
                triton.cdiv(row_count, ROW_BLOCK_SIZE),
                triton.cdiv(channel_count, channel_block),
                model_count,
            )
            _compute_frame_gradient[grid](
                *(frame_gradient, gradient, argmax, weight, has_successor),
                *(*ctx.sizes, channel_block, kernel_block),
                num_stages=2,
            )
        chunk_count = triton.cdiv(row_count, CHUNK_SIZE)
        # The last row of each chunk's sums is the bias gradient.
        sums = frames.new_empty(
            model_count, chunk_count, 2 * channel_count + 1, kernel_count, dtype=torch.float32
        )
        channel_block = select_block_size(channel_count, 128 // weight.itemsize)
        kernel_block = select_block_size(kernel_count, 128 // weight.itemsize)
        tile_count = triton.cdiv(channel_count, channel_block) * triton.cdiv(
            kernel_count, kernel_block
        )
        _compute_weight_gradient[tile_count, chunk_count, model_count](
            *(sums, gradient, argmax, frames, has_successor),
            *(*ctx.sizes, channel_block, kernel_block, CHUNK_SIZE),
            num_stages=2,
        )
        total = sums.sum(1)
        return frame_gradient, total[:, :-1].unflatten(1, (2, -1)), total[:, -1], None, None


@triton.jit
def _load_frames(
    frames: tl.tensor,
    rows: tl.tensor,
    is_row: tl.tensor,
    is_continued: tl.tensor,
    channels: tl.tensor,
    channel_count: tl.constexpr,
) -> tuple:
    pointers = frames + 2 * rows[:, None] * channel_count + channels[None, :]
    mask = is_row[:, None] & (channels < channel_count)[None, :]
    return (
        tl.load(pointers, mask, 0.0),
        tl.load(pointers + channel_count, mask, 0.0),
        tl.load(pointers + 2 * channel_count, mask & is_continued[:, None], 0.0),
    )


@triton.jit
def _load_weights(
    weight: tl.tensor,
    channels: tl.tensor,
    kernels: tl.tensor,
    channel_count: tl.constexpr,
    kernel_count: tl.constexpr,
) -> tuple:
    """`channels` and `kernels` broadcast to a matrix, which is transposed if they are."""
    pointers = weight + channels * kernel_count + kernels
    mask = (channels < channel_count) & (kernels < kernel_count)
    return tl.load(pointers, mask, 0.0), tl.load(pointers + channel_count * kernel_count, mask, 0.0)


@triton.jit
def _load_response_gradients(
    gradient: tl.tensor,
    argmax: tl.tensor,
    rows: tl.tensor,
    is_row: tl.tensor,
    kernels: tl.tensor,
    kernel_count: tl.constexpr,
) -> tuple:
    offsets = rows[:, None] * kernel_count + kernels[None, :]
    mask = is_row[:, None] & (kernels < kernel_count)[None, :]
    values, choices = tl.load(gradient + offsets, mask, 0.0), tl.load(argmax + offsets, mask, 0)
    zeros = tl.zeros_like(values)
    return tl.where(choices == FIRST, values, zeros), tl.where(choices == SECOND, values, zeros)


@triton.jit(do_not_specialize=["row_count"])
def _compute_outputs(
    output: tl.tensor,
    argmax: tl.tensor,
    frames: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    has_successor: tl.tensor,
    row_count: tl.tensor,
    channel_count: tl.constexpr,
    kernel_count: tl.constexpr,
    row_block: tl.constexpr,
    channel_block: tl.constexpr,
    kernel_block: tl.constexpr,
) -> None:
    model = tl.program_id(2).to(tl.int64)
    model_rows = tl.program_id(0) * row_block + tl.arange(0, row_block)
    rows, is_row = model * row_count + model_rows, model_rows < row_count
    is_continued = tl.load(has_successor + rows, model_rows < row_count - 1, 0) != 0
    kernels = tl.program_id(1) * kernel_block + tl.arange(0, kernel_block)
    weight += model * 2 * channel_count * kernel_count
    first = tl.zeros((row_block, kernel_block), tl.float32)
    second = tl.zeros((row_block, kernel_block), tl.float32)
    for start in range(0, channel_count, channel_block):
        channels = start + tl.arange(0, channel_block)
        a, b, c = _load_frames(frames, rows, is_row, is_continued, channels, channel_count)
        w0, w1 = _load_weights(
            weight, channels[:, None], kernels[None, :], channel_count, kernel_count
        )
        first = multiply_add(b, w1, multiply_add(a, w0, first))
        second = multiply_add(c, w1, multiply_add(b, w0, second))
    biases = tl.load(bias + model * kernel_count + kernels, kernels < kernel_count, 0.0)
    pooled = tl.where(second > first, second, first) + biases[None, :]
    choices = tl.where(pooled > 0, tl.where(second > first, SECOND, FIRST), 0)
    offsets = rows[:, None] * kernel_count + kernels[None, :]
    mask = is_row[:, None] & (kernels < kernel_count)[None, :]
    # Unlike tl.maximum, this propagates NaN.
    tl.store(output + offsets, tl.where(pooled < 0, 0.0, pooled), mask)
    tl.store(argmax + offsets, choices.to(tl.int8), mask)


@triton.jit(do_not_specialize=["row_count"])
def _compute_frame_gradient(
    frame_gradient: tl.tensor,
    gradient: tl.tensor,
    argmax: tl.tensor,
    weight: tl.tensor,
    has_successor: tl.tensor,
    row_count: tl.tensor,
    channel_count: tl.constexpr,
    kernel_count: tl.constexpr,
    row_block: tl.constexpr,
    channel_block: tl.constexpr,
    kernel_block: tl.constexpr,
) -> None:
    model = tl.program_id(2).to(tl.int64)
    model_rows = tl.program_id(0) * row_block + tl.arange(0, row_block)
    rows, is_row = model * row_count + model_rows, model_rows < row_count
    has_predecessor = tl.load(has_successor + rows - 1, is_row & (model_rows > 0), 0) != 0
    channels = tl.program_id(1) * channel_block + tl.arange(0, channel_block)
    weight += model * 2 * channel_count * kernel_count
    even = tl.zeros((row_block, channel_block), tl.float32)
    odd = tl.zeros((row_block, channel_block), tl.float32)
    for start in range(0, kernel_count, kernel_block):
        kernels = start + tl.arange(0, kernel_block)
        first, second = _load_response_gradients(
            gradient, argmax, rows, is_row, kernels, kernel_count
        )
        _, previous_second = _load_response_gradients(
            gradient, argmax, rows - 1, has_predecessor, kernels, kernel_count
        )
        w0, w1 = _load_weights(
            weight, channels[None, :], kernels[:, None], channel_count, kernel_count
        )
        even = multiply_add(previous_second, w1, multiply_add(first, w0, even))
        odd = multiply_add(second, w0, multiply_add(first, w1, odd))
    pointers = frame_gradient + 2 * rows[:, None] * channel_count + channels[None, :]
    mask = is_row[:, None] & (channels < channel_count)[None, :]
    tl.store(pointers, even, mask)
    tl.store(pointers + channel_count, odd, mask)


@triton.jit(do_not_specialize=["row_count"])
def _compute_weight_gradient(
    sums: tl.tensor,
    gradient: tl.tensor,
    argmax: tl.tensor,
    frames: tl.tensor,
    has_successor: tl.tensor,
    row_count: tl.tensor,
    channel_count: tl.constexpr,
    kernel_count: tl.constexpr,
    row_block: tl.constexpr,
    channel_block: tl.constexpr,
    kernel_block: tl.constexpr,
    chunk_size: tl.constexpr,
) -> None:
    model, chunk = tl.program_id(2).to(tl.int64), tl.program_id(1)
    column_count = tl.cdiv(kernel_count, kernel_block)
    channel_start = tl.program_id(0) // column_count * channel_block
    channels = channel_start + tl.arange(0, channel_block)
    kernels = tl.program_id(0) % column_count * kernel_block + tl.arange(0, kernel_block)
    w0 = tl.zeros((channel_block, kernel_block), tl.float32)
    w1 = tl.zeros((channel_block, kernel_block), tl.float32)
    bias = tl.zeros((row_block, kernel_block), tl.float32)
    for start in range(0, tl.minimum(chunk_size, row_count - chunk * chunk_size), row_block):
        model_rows = chunk * chunk_size + start + tl.arange(0, row_block)
        rows, is_row = model * row_count + model_rows, model_rows < row_count
        is_continued = tl.load(has_successor + rows, model_rows < row_count - 1, 0) != 0
        a, b, c = _load_frames(frames, rows, is_row, is_continued, channels, channel_count)
        first, second = _load_response_gradients(
            gradient, argmax, rows, is_row, kernels, kernel_count
        )
        w0 = multiply_add(tl.trans(b), second, multiply_add(tl.trans(a), first, w0))
        w1 = multiply_add(tl.trans(c), second, multiply_add(tl.trans(b), first, w1))
        bias += first.to(tl.float32) + second.to(tl.float32)
    sums += (model * tl.num_programs(1) + chunk) * (2 * channel_count + 1) * kernel_count
    pointers = sums + channels[:, None] * kernel_count + kernels[None, :]
    mask = (channels < channel_count)[:, None] & (kernels < kernel_count)[None, :]
    tl.store(pointers, w0, mask)
    tl.store(pointers + channel_count * kernel_count, w1, mask)
    if channel_start == 0:
        bias_pointers = sums + 2 * channel_count * kernel_count + kernels
        tl.store(bias_pointers, tl.sum(bias, 0), kernels < kernel_count)
