"""The operations of `functional` on a GPU, for a stack of models, with Triton kernels.

Each takes the arguments of its definition and then the dtype of the factors of matrix products.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from howsaid.models.batch import Layout
from howsaid.models.functional import RMSPROP_DECAY, RMSPROP_EPSILON
from howsaid.models.kernels.gpu import convolution, elementwise, gru
from howsaid.models.kernels.gpu.common import select_block_size

ELEMENTWISE_BLOCK_SIZE = 2048


def convolve_and_pool(
    frames: Tensor, weight: Tensor, bias: Tensor, has_successor: Tensor, dtype: torch.dtype
) -> Any:
    if weight.ndim != 4:
        return NotImplemented
    return convolution.Convolution.apply(frames, weight, bias, has_successor, dtype)


def run_gru(
    input_gates: Tensor, weight: Tensor, bias: Tensor, layout: Layout, dtype: torch.dtype
) -> Any:
    if weight.ndim != 4 or weight.shape[-2] > gru.MAX_WIDTH:
        return NotImplemented
    return gru.Recurrence.apply(input_gates, weight, bias, layout, dtype)


def apply_rmsprop(
    parameter: Tensor,
    square_average: Tensor,
    gradient: Tensor,
    learning_rate: float | Tensor,
    dtype: torch.dtype,
) -> Any:
    if not isinstance(learning_rate, Tensor):
        return NotImplemented
    size = parameter.numel() // len(parameter)
    elementwise.update_parameters[triton.cdiv(size, ELEMENTWISE_BLOCK_SIZE), len(parameter)](
        *(parameter, square_average, gradient.contiguous(), learning_rate, size),
        *(RMSPROP_DECAY, RMSPROP_EPSILON, ELEMENTWISE_BLOCK_SIZE),
    )
    return None


def gather_sequences(
    table: Tensor,
    offsets: Tensor,
    lengths: Tensor,
    mean: Tensor,
    scale: Tensor,
    layout: Layout,
    dtype: torch.dtype,
) -> Any:
    if lengths.ndim != 2:
        return NotImplemented
    (model_count, batch_size), width = lengths.shape, table.shape[1]
    output = mean.new_zeros(model_count, layout.row_count, width)
    width_block = select_block_size(width, 512)
    elementwise.copy_scaled_sequences[batch_size, triton.cdiv(width, width_block), model_count](
        *(output, table, offsets, lengths, mean, scale, layout.starts, layout.row_count),
        *(width, ELEMENTWISE_BLOCK_SIZE // width_block, width_block),
    )
    return output
