"""A wide layer for many rows at once, computed in tiles that stay in the processor's registers.

numba's loops cannot keep a vector of sums in a register, and reach a third of this speed. So the
tile is written in LLVM's portable vectors, which become SSE, AVX or NEON as the machine allows.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import helper_kernel

LEAK = 0.01
_ROWS, _COLUMNS = 4, 16
_VECTOR = ir.VectorType(ir.FloatType(), _COLUMNS)


@helper_kernel
def leaky_layer(weights: Array, bias: Array, inputs: Array, outputs: Array) -> None:
    """`outputs = leaky_relu(inputs @ weights + bias)`, for 16 columns of output or more."""
    last_row, last_column = len(inputs) - 1, len(bias) - _COLUMNS
    for row in range(0, len(inputs), _ROWS):
        # A tile that would reach past an edge does some of the work twice instead.
        rows = row, min(row + 1, last_row), min(row + 2, last_row), min(row + 3, last_row)
        for column in range(0, len(bias), _COLUMNS):
            _tile(weights, bias, inputs, outputs, rows, min(column, last_column))


@intrinsic  # type: ignore[untyped-decorator]
def _tile(
    _: Any, weights: Any, bias: Any, inputs: Any, outputs: Any, rows: Any, column: Any
) -> Any:
    arrays = weights, bias, inputs, outputs
    if any(array.dtype != types.float32 or array.layout != "C" for array in arrays):
        return None
    return types.void(*arrays, rows, column), _emit_tile


def _emit_tile(context: Any, code: Any, signature: Any, arguments: Any) -> None:
    weights, bias, inputs, outputs = (
        (kind, context.make_array(kind)(context, code, value))
        for kind, value in zip(signature.args[:4], arguments, strict=False)
    )
    rows, column = cgutils.unpack_tuple(code, arguments[4]), arguments[5]

    def address(array: Any, *indexes: Any) -> Any:
        return cgutils.get_item_pointer(context, code, *array, indexes)

    def vector_at(array: Any, *indexes: Any) -> Any:
        return code.bitcast(address(array, *indexes), _VECTOR.as_pointer())

    def repeated(value: Any) -> Any:
        first = code.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _COLUMNS)(None))

    start = code.load(vector_at(bias, column), align=4)
    sums = [cgutils.alloca_once_value(code, start) for _ in rows]
    with cgutils.for_range(code, code.extract_value(weights[1].shape, 0)) as loop:
        factors = code.load(vector_at(weights, loop.index, column), align=4)
        for row, total in zip(rows, sums, strict=True):
            value = repeated(code.load(address(inputs, row, loop.index)))
            product = code.fmul(value, factors, flags=["contract"])
            code.store(code.fadd(code.load(total), product, flags=["contract"]), total)
    for row, total in zip(rows, map(code.load, sums), strict=True):
        leaked = code.fmul(total, repeated(ir.FloatType()(LEAK)))
        greater = code.select(code.fcmp_ordered(">", total, leaked), total, leaked)
        code.store(greater, vector_at(outputs, row, column), align=4)
