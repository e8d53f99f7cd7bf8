"""The core of a matrix product: one tile of the result, summed in registers.

Factors are made of 32-bit words along the dimension that is summed over. A word is one float32, or
two bf16 in a uint32, which is how AVX-512 multiplies them. A right factor is stored as `panels`,
a (panels, words, COLUMNS) array, so that a tile reads it sequentially.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from howsaid.models.kernels.compiling import intrinsic
from howsaid.models.kernels.vectors import (
    FLOATS,
    INDEX,
    LANES,
    VECTOR,
    WORDS,
    emit_bf16,
    emit_broadcast,
    emit_call,
    emit_read,
    emit_write,
)

# Set by NUMBA_CPU_FEATURES, to compile for another CPU than this one.
TARGET = config.CPU_FEATURES  # type: ignore[attr-defined]
FEATURES = (codegen.get_host_cpu_features() if TARGET is None else TARGET).split(",")
NATIVE_BF16 = "+avx512bf16" in FEATURES
# A tile's sums fill most registers. With a transposed left factor, its rows must divide COLUMNS.
ROWS, TRANSPOSED_ROWS, COLUMNS = (8, 8, 2 * LANES) if "+avx512f" in FEATURES else (6, 4, LANES)
UPPER_HALVES, HALF_WORD = WORDS([0xFFFF0000] * LANES), WORDS([16] * LANES)


def _emit_multiply_add(builder: Any, total: Any, left: Any, right: Any, is_bf16: bool) -> Any:
    pairs = [(left, right)]
    if is_bf16:
        words = [builder.bitcast(factor, WORDS) for factor in (left, right)]
        if NATIVE_BF16:
            return emit_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *words)
        uppers = [builder.bitcast(builder.and_(word, UPPER_HALVES), FLOATS) for word in words]
        lowers = [builder.bitcast(builder.shl(word, HALF_WORD), FLOATS) for word in words]
        pairs = [(uppers[0], uppers[1]), (lowers[0], lowers[1])]
    for pair in pairs:
        total = emit_call(builder, "llvm.fmuladd.v16f32", FLOATS, *pair, total)
    return total


def _emit_offset(builder: Any, pointer: Any, *terms: tuple[Any, Any]) -> Any:
    for index, stride in terms:
        pointer = builder.gep(pointer, [builder.mul(index, stride)])
    return pointer


@intrinsic(prefer_literal=True)
def multiply_tile(
    typing: Any,
    output: Any,
    corner: Any,
    left: Any,
    panel: Any,
    depth: Any,
    accumulate: Any,
    height: Any,
) -> Any:
    """Set or add to the tile of `output` at `corner`, which is (row, column, total rows).

    `left` is (address of the tile's first word, words between rows, words between depths).
    `height` is the tile's number of rows, a compile-time constant.
    """
    tile_rows = range(height.literal_value)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        result = context.make_array(output)(context, builder, arguments[0])
        right = context.make_array(panel)(context, builder, arguments[3]).data
        top, first_column, row_count = cgutils.unpack_tuple(builder, arguments[1])
        address, row_stride, depth_stride = cgutils.unpack_tuple(builder, arguments[2])
        words = builder.inttoptr(address, ir.FloatType().as_pointer())
        width = builder.extract_value(result.shape, 1)
        origin = _emit_offset(builder, result.data, (top, width), (first_column, INDEX(1)))
        remaining_columns = builder.sub(width, first_column)
        # At the lower edge, the last row is computed repeatedly.
        last = builder.sub(builder.sub(row_count, top), INDEX(1))
        row_offsets = [
            builder.select(builder.icmp_signed("<", last, INDEX(row)), last, INDEX(row))
            for row in tile_rows
        ]
        starts = range(0, COLUMNS, LANES)
        totals = {
            cell: cgutils.alloca_once_value(builder, FLOATS(None))
            for cell in product(tile_rows, starts)
        }

        with cgutils.for_range(builder, arguments[4]) as loop:
            line = _emit_offset(builder, right, (loop.index, INDEX(COLUMNS)))
            right_vectors = {
                offset: emit_read(builder, builder.gep(line, [INDEX(offset)])) for offset in starts
            }
            for row in tile_rows:
                word = _emit_offset(
                    builder, words, (row_offsets[row], row_stride), (loop.index, depth_stride)
                )
                broadcast = emit_broadcast(builder, builder.load(word))
                for offset in starts:
                    total = builder.load(totals[row, offset])
                    is_bf16 = panel.dtype == types.uint32
                    total = _emit_multiply_add(
                        builder, total, broadcast, right_vectors[offset], is_bf16
                    )
                    builder.store(total, totals[row, offset])

        def emit_writes(at_edge: bool) -> None:
            pointers = {
                (row, offset): (
                    _emit_offset(
                        builder, origin, (row_offsets[row], width), (INDEX(offset), INDEX(1))
                    ),
                    builder.sub(remaining_columns, INDEX(offset)) if at_edge else None,
                )
                for row, offset in totals
            }
            with builder.if_then(arguments[5]):
                for cell, total in totals.items():
                    before = emit_read(builder, *pointers[cell])
                    builder.store(builder.fadd(before, builder.load(total)), total)
            for cell, (pointer, count) in pointers.items():
                emit_write(builder, pointer, builder.load(totals[cell]), count)

        is_partial = builder.icmp_signed("<", remaining_columns, INDEX(COLUMNS))
        with builder.if_else(is_partial) as (edge, inside):
            with edge:
                emit_writes(at_edge=True)
            with inside:
                emit_writes(at_edge=False)

    triple = types.UniTuple(types.intp, 3)
    return types.void(
        output, triple, triple, panel, types.intp, types.boolean, height
    ), generate_code


def _emit_panel_pointer(
    context: Any, builder: Any, numba_type: Any, panels: Any, word: Any, column: Any
) -> Any:
    array = context.make_array(numba_type)(context, builder, panels)
    index = [builder.udiv(column, INDEX(COLUMNS)), word, builder.urem(column, INDEX(COLUMNS))]
    return cgutils.get_item_pointer(context, builder, numba_type, array, index)


@intrinsic
def store_row_pair(typing: Any, panels: Any, row: Any, column: Any, first: Any, second: Any) -> Any:
    """Write 16 elements of an even row, and of the next, into panels."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, word, offset, *vectors = arguments
        if panels.dtype == types.uint32:
            lower, upper = (emit_bf16(builder, vector) for vector in vectors)
            packed = builder.or_(builder.lshr(lower, HALF_WORD), builder.and_(upper, UPPER_HALVES))
            word, vectors = builder.lshr(word, INDEX(1)), [packed]
        pointer = _emit_panel_pointer(context, builder, panels, target, word, offset)
        for line, vector in enumerate(vectors):
            emit_write(builder, builder.gep(pointer, [INDEX(line * COLUMNS)]), vector)

    return types.void(panels, types.intp, types.intp, VECTOR, VECTOR), generate_code


@intrinsic
def store_transposed(typing: Any, panels: Any, word: Any, column: Any, left: Any) -> Any:
    """Write 16 words, from `word` on, of each of a left factor's first 16 rows as columns."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = context.make_array(left)(context, builder, arguments[3])
        vectors = []
        for row in range(LANES):
            start = cgutils.get_item_pointer(context, builder, left, source, [INDEX(row), INDEX(0)])
            start = builder.bitcast(start, ir.FloatType().as_pointer())
            vectors.append(emit_read(builder, builder.gep(start, [arguments[1]])))
        # Four perfect shuffles transpose 16 × 16.
        half = LANES // 2
        interleavings = [
            WORDS([offset + i // 2 + LANES * (i % 2) for i in range(LANES)]) for offset in (0, half)
        ]
        for _ in range(4):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [
                builder.shuffle_vector(*pair, order) for pair in pairs for order in interleavings
            ]
        pointer = _emit_panel_pointer(context, builder, panels, *arguments[:3])
        for line, vector in enumerate(vectors):
            emit_write(builder, builder.gep(pointer, [INDEX(line * COLUMNS)]), vector)

    return types.void(panels, types.intp, types.intp, left), generate_code
