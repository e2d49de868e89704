"""Bytes in kernels: big-endian numbers, parts, copies and CRC-32.

An unsigned index spares numba the test for a negative one.
"""

import zlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import fused_kernel

# Row n has what each byte adds to a CRC when n more follow it.
_CRC_32 = np.array(
    [
        [zlib.crc32(bytes([byte] + [0] * n), ~0) ^ 0xFFFF_FFFF for byte in range(256)]
        for n in range(8)
    ],
    np.uint32,
)


def as_array(data: bytes) -> Array:
    """A writable copy, since numba would compile each kernel again for a read-only array."""
    return np.frombuffer(bytearray(data), np.uint8)


@fused_kernel
def get(data: Array, at: int, size: int) -> int:
    """At most 8 bytes. A loop of fixed length is unrolled, and often becomes a single load."""
    value = 0
    for index in range(8):
        if index < size:
            value = value << 8 | data[np.uint64(at + index)]
    return value


@fused_kernel
def put(data: Array, at: int, size: int, value: int) -> None:
    for index in range(8):
        if index < size:
            data[np.uint64(at + index)] = value >> 8 * (size - 1 - index)


def _part(_: Any, data: Any, start: Any, end: Any) -> Any:
    """A slice with two comparisons. numba's own takes a dozen, to allow for negative bounds."""
    result = types.Array(types.uint8, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(data)(context, builder, arguments[0])
        last = _lesser(builder, arguments[2], whole.nitems)
        first = _lesser(builder, arguments[1], last)
        piece = context.make_array(result)(context, builder)
        start, size = builder.gep(whole.data, [first]), builder.sub(last, first)
        one = context.get_constant(types.intp, 1)
        populate_array(piece, data=start, shape=[size], strides=[one], itemsize=one, meminfo=None)
        return piece._getvalue()

    return (result(data, types.int64, types.int64), generate) if _is_bytes(data) else None


# part(data, start, end) is `data[start:end]`, for bounds that are not negative. It does not keep
# `data` alive.
part = cast(Callable[[Array, int, int], Array], intrinsic(_part))


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_unsigned("<", one, other), one, other)


def _is_bytes(kind: Any) -> bool:
    return kind.dtype == types.uint8 and kind.ndim == 1 and kind.layout == "C"


def _copy(_: Any, source: Any, target: Any) -> Any:
    """`memmove` and `memset`: several times faster than a loop, both to run and to compile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, end = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        count = _lesser(builder, start.nitems, end.nitems)
        cgutils.raw_memmove(builder, end.data, start.data, count, 1)
        with builder.if_then(builder.icmp_unsigned("<", count, end.nitems)):
            rest = builder.sub(end.nitems, count)
            cgutils.memset(builder, builder.gep(end.data, [count]), rest, 0)
        return context.get_dummy_value()

    is_bytes = _is_bytes(source) and _is_bytes(target)
    return (types.void(source, target), generate) if is_bytes else None


# copy(source, target) fills `target` from `source`, and with zeros where that is too short.
copy = cast(Callable[[Array, Array], None], intrinsic(_copy))


@fused_kernel
def crc_32(data: Array) -> int:
    """The CRC of Ethernet and zlib, by the slicing-by-8 method."""
    crc, sliced = 0xFFFF_FFFF, len(data) & ~7
    for at in range(0, sliced, 8):
        before, crc = crc, 0
        for index in range(8):
            crc ^= _CRC_32[7 - index, (before >> 8 * index ^ get(data, at + index, 1)) & 0xFF]
    for at in range(sliced, len(data)):
        crc = _CRC_32[0, (crc ^ get(data, at, 1)) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFF_FFFF
