"""Vectors of eight floats that compiled code adds, multiplies and divides in one instruction.

On rows of a few hundred entries, numba's own vectorised loops spend most of their time in the
prologue and the remainder loop. A load or store here may pass the end of a row, so its array must
come from `allocate_padded`.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dynamics._jit.decorators import kernel
from dynamics.arrays import Array, Matrix

SIMD_WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), SIMD_WIDTH)


class _Float64x8(types.Type):
    pass


_float64x8 = _Float64x8("Float64x8")


@register_model(_Float64x8)
class _Float64x8Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _Float64x8) -> None:
        super().__init__(manager, vector_type, _VECTOR)


def allocate_padded(row_count: int, length: int) -> Array:
    """Return zeros in rows that are padded to whole vectors and aligned to cache lines."""
    width = -(-length // SIMD_WIDTH) * SIMD_WIDTH
    block = np.zeros(row_count * width + SIMD_WIDTH)
    offset = -block.ctypes.data // 8 % SIMD_WIDTH
    return block[offset:][: row_count * width].reshape(row_count, width)


def _get_vector_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(row.data, [values[1]]), _VECTOR.as_pointer())


def _broadcast_scalar(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))


@intrinsic
def create_zero_vector(typing_context: Any) -> Any:
    """`create_zero_vector()` returns eight zeros."""
    return _float64x8(), lambda *_: _VECTOR(None)


@intrinsic
def load_vector(typing_context: Any, row: Any, first: Any) -> Any:
    """`load_vector(row, first)` returns row[first : first + SIMD_WIDTH]."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_vector_pointer(context, builder, signature, values), align=8)

    return _float64x8(row, types.int64), generate_code


@intrinsic
def store_vector(typing_context: Any, row: Any, first: Any, vector: Any) -> Any:
    """`store_vector(row, first, vector)` overwrites row[first : first + SIMD_WIDTH]."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_vector_pointer(context, builder, signature, values), align=8)

    return types.none(row, types.int64, _float64x8), generate_code


@intrinsic
def reduce_sum(typing_context: Any, vector: Any) -> Any:
    """`reduce_sum(vector)` returns the sum of the eight entries."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = _VECTOR.element
        function_type = ir.FunctionType(double, [double, _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{SIMD_WIDTH}f64"
        add = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(add, [double(-0.0), values[0]], fastmath=["reassoc"])

    return types.float64(_float64x8), generate_code


def _define_operator(operation: Any, instruction: str) -> None:
    """Define a binary operator on vectors, whose left operand may also be one float."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = _broadcast_scalar(builder, values[0])
        return getattr(builder, instruction)(left, values[1], flags=["contract"])

    def infer_type(left: types.Type, right: types.Type) -> types.Type | None:
        return _float64x8 if right == _float64x8 else None

    type_callable(operation)(lambda context: infer_type)
    for left_type in (_float64x8, types.float64):
        lower_builtin(operation, left_type, _float64x8)(generate_code)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@kernel
def compute_dot_products(vectors: Matrix, index: int, columns: Matrix, first: int) -> Any:
    """Return the products of vectors[:, index] with columns[:, first : first + SIMD_WIDTH]."""
    products = create_zero_vector()
    for k in range(len(vectors)):
        products += vectors[k, index] * load_vector(columns[k], first)
    return products
