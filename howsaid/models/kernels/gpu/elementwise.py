"""Kernels that fuse several passes over memory into one."""

import triton
import triton.language as tl


@triton.jit
def update_parameters(
    parameter: tl.tensor,
    square_average: tl.tensor,
    gradient: tl.tensor,
    learning_rates: tl.tensor,
    size: tl.tensor,
    decay: tl.constexpr,
    epsilon: tl.constexpr,
    block_size: tl.constexpr,
) -> None:
    """Apply RMSprop to (models, size) tensors. The grid is (blocks, models)."""
    model = tl.program_id(1).to(tl.int64)
    learning_rate = tl.load(learning_rates + model)
    if learning_rate > 0:
        indices = tl.program_id(0) * block_size + tl.arange(0, block_size)
        offsets, mask = model * size + indices, indices < size
        values = tl.load(gradient + offsets, mask, 0.0)
        squares = decay * tl.load(square_average + offsets, mask, 0.0)
        squares += (1 - decay) * values * values
        tl.store(square_average + offsets, squares, mask)
        step = learning_rate * values * tl.rsqrt(squares + epsilon)
        tl.store(parameter + offsets, tl.load(parameter + offsets, mask, 0.0) - step, mask)


@triton.jit(do_not_specialize=["row_count"])
def copy_scaled_sequences(
    output: tl.tensor,
    table: tl.tensor,
    offsets: tl.tensor,
    lengths: tl.tensor,
    mean: tl.tensor,
    scale: tl.tensor,
    starts: tl.tensor,
    row_count: tl.tensor,
    width: tl.constexpr,
    row_block: tl.constexpr,
    width_block: tl.constexpr,
) -> None:
    """Copy sequences from `table`. The grid is (sequences, column blocks, models)."""
    model = tl.program_id(2).to(tl.int64)
    sequence = model * tl.num_programs(0) + tl.program_id(0)
    columns = (tl.program_id(1) * width_block + tl.arange(0, width_block))[None, :]
    shift = tl.load(mean + sequence * width + columns, columns < width, 0.0)
    factor = tl.load(scale + sequence * width + columns, columns < width, 0.0)
    table += tl.load(offsets + sequence) * width
    output += (model * row_count + tl.load(starts + sequence)) * width
    length = tl.load(lengths + sequence)
    for start in range(0, length, row_block):
        rows = (start + tl.arange(0, row_block))[:, None]
        indices, mask = rows * width + columns, (rows < length) & (columns < width)
        values = tl.load(table + indices, mask, 0.0).to(tl.float32)
        tl.store(output + indices, (values - shift) * factor, mask)
