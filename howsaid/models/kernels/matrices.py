"""Matrix products, a block of rows at a time so that the factors stay in cache.

Each element is summed in one fixed order, so a row's result does not depend on the other rows.
"""

from dataclasses import dataclass

import numpy as np
import torch

from howsaid.models.kernels.compiling import compile_subroutine
from howsaid.models.kernels.tiles import (
    COLUMNS,
    ROWS,
    TRANSPOSED_ROWS,
    multiply_tile,
    store_row_pair,
    store_transposed,
)
from howsaid.models.kernels.vectors import LANES, load_masked, prefetch_vector, store_vector

Array = np.ndarray
# The rows that are packed at a time: whole tiles, and at least LANES.
BLOCK_SIZE = 32 if ROWS == 8 else 48


def round_up_size(size: int, unit: int) -> int:
    return size + -size % unit


def allocate_array(*shape: int, dtype: torch.dtype = torch.float32) -> Array:
    """Allocate through torch, which aligns to cache lines where numpy does not."""
    return torch.empty(shape, dtype=dtype).numpy()


@dataclass(frozen=True)
class BufferAllocator:
    """Allocates buffers for factors in one precision, padded to complete vectors."""

    is_bf16: bool

    def allocate_rows(self, *shape: int) -> Array:
        """Allocate a left factor of `shape` (..., rows, depth), in row-major order."""
        dtype = torch.uint16 if self.is_bf16 else torch.float32
        return allocate_array(*shape[:-1], round_up_size(shape[-1], 2 * LANES), dtype=dtype)

    def allocate_panels(self, *shape: int) -> Array:
        """Allocate a right factor of `shape` (..., depth, columns), as panels."""
        *stack, depth, column_count = shape
        word_count = round_up_size(depth, 2 * LANES) // (2 if self.is_bf16 else 1)
        dtype = torch.uint32 if self.is_bf16 else torch.float32
        return allocate_array(*stack, -(-column_count // COLUMNS), word_count, COLUMNS, dtype=dtype)


@compile_subroutine
def prefetch_rows(source: Array, start: int, row_count: int) -> None:
    for row in range(start, min(start + row_count, len(source))):
        for offset in range(0, source.shape[1], LANES):
            prefetch_vector(source, row, offset)


@compile_subroutine
def pack_left_factor(left: Array, source: Array, start: int, row_count: int) -> None:
    for row in range(row_count):
        for offset in range(0, source.shape[1], LANES):
            store_vector(left, row, offset, load_masked(source, start + row, offset))


@compile_subroutine
def pack_panels(panels: Array, source: Array, start: int, row_count: int) -> None:
    for row in range(0, row_count, 2):
        for offset in range(0, source.shape[1], LANES):
            upper = load_masked(source, start + row, offset)
            store_row_pair(panels, row, offset, upper, load_masked(source, start + row + 1, offset))


@compile_subroutine
def pack_transposed(panels: Array, source: Array, staging: Array) -> None:
    """Pack the transpose of `source`, through `staging`, a left factor of the same width."""
    for start in range(0, len(source), LANES):
        pack_left_factor(staging, source, start, np.intp(LANES))
        for word in range(0, panels.shape[1], LANES):
            store_transposed(panels, word, start, staging)


@compile_subroutine
def multiply_matrices(
    output: Array, left: Array, panels: Array, row_count: int, depth: int, accumulate: bool
) -> None:
    """Set or add to `output[:row_count]` the product `left[:row_count, :depth] @ panels`."""
    word_count, stride = (depth * left.itemsize + 3) // 4, left.strides[0] // 4
    for column in range(0, output.shape[1], COLUMNS):
        panel = panels[column // COLUMNS]
        for row in range(0, row_count, ROWS):
            corner, cursor = (row, column, row_count), (np.intp(left[row].ctypes.data), stride, 1)
            multiply_tile(output, corner, cursor, panel, word_count, accumulate, ROWS)


@compile_subroutine
def multiply_transposed(
    output: Array, left: Array, right: Array, word_count: int, accumulate: bool
) -> None:
    """Set or add to `output` the product `left.T @ right` of two panels' first `word_count`."""
    for row in range(0, len(output), TRANSPOSED_ROWS):
        cursor = (np.intp(left[row // COLUMNS].ctypes.data) + 4 * (row % COLUMNS), 1, COLUMNS)
        for column in range(0, output.shape[1], COLUMNS):
            corner, panel = (row, column, len(output)), right[column // COLUMNS]
            multiply_tile(output, corner, cursor, panel, word_count, accumulate, TRANSPOSED_ROWS)


@compile_subroutine
def multiply_columns(
    output: Array, left: Array, right: Array, depth: int, accumulate: bool
) -> None:
    """Set or add to `output` the product `left[:depth].T @ right`. `left` is unpacked float32."""
    for row in range(0, len(output), ROWS):
        cursor = (np.intp(left.ctypes.data) + 4 * row, 1, left.strides[0] // 4)
        for column in range(0, output.shape[1], COLUMNS):
            corner, panel = (row, column, len(output)), right[column // COLUMNS]
            multiply_tile(output, corner, cursor, panel, depth, accumulate, ROWS)
