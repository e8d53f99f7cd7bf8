"""A vector of 16 floats for numba, whose automatic vectorizer fails on short or fused loops.

LLVM maps it to the target's registers. Kernels use the intrinsics and the operators
+, -, * and /; the `emit_` functions write the LLVM code that intrinsics share.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from howsaid.models.kernels.compiling import intrinsic

LANES = 16
INDEX = ir.IntType(64)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS = ir.VectorType(ir.IntType(32), LANES)
HALVES = ir.VectorType(ir.IntType(16), LANES)
FLAGS = ir.VectorType(ir.IntType(1), LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, FLOATS)


VECTOR = VectorType()


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_broadcast(builder: Any, scalar: Any) -> Any:
    zeros = ir.VectorType(scalar.type, LANES)(None)
    first = builder.insert_element(zeros, scalar, INDEX(0))
    return builder.shuffle_vector(first, zeros, WORDS(None))


def emit_bf16(builder: Any, vector: Any) -> Any:
    """Round to bf16, which is left in the upper half of each word."""
    return builder.add(builder.bitcast(vector, WORDS), WORDS([0x8000] * LANES))


def emit_read(builder: Any, pointer: Any, count: Any = None) -> Any:
    """Read a vector, or its first `count` lanes and zeros."""
    pointer = builder.bitcast(pointer, FLOATS.as_pointer())
    if count is None:
        return builder.load(pointer, align=4)
    flags = _emit_lane_mask(builder, count)
    name = "llvm.masked.load.v16f32.p0"
    return emit_call(builder, name, FLOATS, pointer, ir.IntType(32)(4), flags, FLOATS(None))


def emit_write(builder: Any, pointer: Any, vector: Any, count: Any = None) -> None:
    """Write a vector, or its first `count` lanes."""
    pointer = builder.bitcast(pointer, vector.type.as_pointer())
    if count is None:
        builder.store(vector, pointer, align=2)
    else:
        flags = _emit_lane_mask(builder, count)
        name = "llvm.masked.store.v16f32.p0"
        emit_call(builder, name, ir.VoidType(), vector, pointer, ir.IntType(32)(4), flags)


def _emit_lane_mask(builder: Any, count: Any) -> Any:
    limit = emit_broadcast(builder, builder.trunc(count, ir.IntType(32)))
    return builder.icmp_signed("<", WORDS(list(range(LANES))), limit)


def _emit_element_pointer(
    context: Any, builder: Any, numba_type: Any, matrix: Any, row: Any, column: Any
) -> Any:
    """Return an element's address, and the number of elements from it to the end of its row."""
    array = context.make_array(numba_type)(context, builder, matrix)
    row_count, column_count = cgutils.unpack_tuple(builder, array.shape)
    pointer = builder.gep(array.data, [builder.add(builder.mul(row, column_count), column)])
    inside = builder.icmp_unsigned("<", row, row_count)
    return pointer, builder.select(inside, builder.sub(column_count, column), INDEX(0))


def _is_matrix(numba_type: Any, *dtypes: Any) -> bool:
    return numba_type.ndim == 2 and numba_type.layout == "C" and numba_type.dtype in dtypes


@intrinsic
def load_masked(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read 16 elements of a row. Those beyond the matrix are zero, so any shape is valid."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, count = _emit_element_pointer(context, builder, matrix, *arguments)
        result = cgutils.alloca_once(builder, FLOATS)
        is_complete = builder.icmp_signed(">=", count, INDEX(LANES))
        with builder.if_else(is_complete, likely=True) as (inside, at_edge):
            with inside:
                builder.store(emit_read(builder, pointer), result)
            with at_edge:
                builder.store(emit_read(builder, pointer, count), result)
        return builder.load(result)

    if _is_matrix(matrix, types.float32):
        return VECTOR(matrix, types.intp, types.intp), generate_code
    return None


@intrinsic
def load_converted(typing: Any, array: Any, index: Any) -> Any:
    """Read 16 elements of a flat float32 array, or of a uint16 array that holds float16.

    Those beyond the array are zero.
    """
    is_half = array.dtype == types.uint16
    vector_type, name = (HALVES, "v16i16") if is_half else (FLOATS, "v16f32")

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        pointer = builder.bitcast(
            builder.gep(source.data, [arguments[1]]), vector_type.as_pointer()
        )
        count, result = (
            builder.sub(source.nitems, arguments[1]),
            cgutils.alloca_once(builder, vector_type),
        )
        is_complete = builder.icmp_signed(">=", count, INDEX(LANES))
        with builder.if_else(is_complete, likely=True) as (inside, at_edge):
            with inside:
                builder.store(builder.load(pointer, align=2), result)
            with at_edge:
                operands = (
                    pointer,
                    ir.IntType(32)(2),
                    _emit_lane_mask(builder, count),
                    vector_type(None),
                )
                builder.store(
                    emit_call(builder, f"llvm.masked.load.{name}.p0", vector_type, *operands),
                    result,
                )
        values = builder.load(result)
        if not is_half:
            return values
        return builder.fpext(builder.bitcast(values, ir.VectorType(ir.HalfType(), LANES)), FLOATS)

    if array.ndim == 1 and array.layout == "C" and array.dtype in (types.uint16, types.float32):
        return VECTOR(array, types.intp), generate_code
    return None


@intrinsic
def store_masked(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write 16 elements of a row, skipping those beyond the matrix."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, count = _emit_element_pointer(context, builder, matrix, *arguments[:3])
        is_complete = builder.icmp_signed(">=", count, INDEX(LANES))
        with builder.if_else(is_complete, likely=True) as (inside, at_edge):
            with inside:
                emit_write(builder, pointer, arguments[3])
            with at_edge:
                emit_write(builder, pointer, arguments[3], count)

    if _is_matrix(matrix, types.float32):
        return types.void(matrix, types.intp, types.intp, VECTOR), generate_code
    return None


@intrinsic
def load_vector(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read 16 elements that must be within the matrix."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_read(builder, _emit_element_pointer(context, builder, matrix, *arguments)[0])

    if _is_matrix(matrix, types.float32):
        return VECTOR(matrix, types.intp, types.intp), generate_code
    return None


@intrinsic
def store_vector(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write 16 elements that must be within the matrix. A uint16 matrix holds bf16."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = arguments[3]
        if matrix.dtype == types.uint16:
            upper = builder.lshr(emit_bf16(builder, value), WORDS([16] * LANES))
            value = builder.trunc(upper, HALVES)
        emit_write(
            builder, _emit_element_pointer(context, builder, matrix, *arguments[:3])[0], value
        )

    if _is_matrix(matrix, types.float32, types.uint16):
        return types.void(matrix, types.intp, types.intp, VECTOR), generate_code
    return None


@intrinsic
def prefetch_vector(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Prefetch 16 elements, which may be beyond the matrix."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_element_pointer(context, builder, matrix, *arguments)[0]
        for_reading, into_l2, as_data = map(ir.IntType(32), (0, 2, 1))
        emit_call(
            builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, into_l2, as_data
        )

    if _is_matrix(matrix, types.float32):
        return types.void(matrix, types.intp, types.intp), generate_code
    return None


def _emit_operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        value
        if numba_type == VECTOR
        else emit_broadcast(builder, context.cast(builder, value, numba_type, types.float32))
        for numba_type, value in zip(signature.args, arguments, strict=True)
    ]


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    """Overload `symbol` for two vectors, or a vector and a number."""

    @type_callable(symbol)
    def infer_type(typing: Any) -> Any:
        return lambda left, right: VECTOR if VECTOR in (left, right) else None

    @lower_builtin(symbol, VectorType, VectorType)
    @lower_builtin(symbol, VectorType, types.Number)
    @lower_builtin(symbol, types.Number, VectorType)
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _emit_operands(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def compare_greater(typing: Any, left: Any, right: Any) -> Any:
    """Return one bit for each lane, set where left > right. Either may be a number."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_ordered(">", *_emit_operands(context, builder, signature, arguments))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint16(left, right), generate_code


@intrinsic
def clip_below(typing: Any, vector: Any, bound: Any) -> Any:
    """Return the maximum of `vector` and the number `bound` in each lane. NaN propagates."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, bounds = _emit_operands(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(">", bounds, values), bounds, values)

    return VECTOR(VECTOR, bound), generate_code


@intrinsic
def select_lanes(typing: Any, bits: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane between two vectors or numbers."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, *choices = _emit_operands(context, builder, signature, arguments)
        return builder.select(builder.bitcast(arguments[0], FLAGS), *choices)

    return VECTOR(types.uint16, if_true, if_false), generate_code


@intrinsic
def create_zeros(typing: Any) -> Any:
    return VECTOR(), lambda context, builder, signature, arguments: FLOATS(None)


@intrinsic
def compute_sqrt(typing: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_call(builder, "llvm.sqrt.v16f32", FLOATS, *arguments)

    return VECTOR(VECTOR), generate_code


@intrinsic
def compute_exp2(typing: Any, exponent: Any) -> Any:
    """Raise 2 to integers from -126 to 127, by writing a float's exponent bits."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], WORDS), WORDS([127] * LANES))
        return builder.bitcast(builder.shl(biased, WORDS([23] * LANES)), FLOATS)

    return VECTOR(VECTOR), generate_code
