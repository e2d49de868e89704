"""A signal's bits in a payload. `start` is numbered as in a DBC, and `length` is 1 to 64."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import inline_kernel


def bytes_needed(start: int, length: int, big_endian: bool) -> int:
    """The shortest payload that holds the whole signal."""
    first = start ^ 7 if big_endian else start
    return (first + length + 7) // 8


@inline_kernel
def _lowest_bit(start: int, length: int, big_endian: bool) -> tuple[int, int, int]:
    """The byte and bit of the least significant bit, and the way to the next byte."""
    position = ((start ^ 7) + length - 1) ^ 7 if big_endian else start + 0
    return position >> 3, position & 7, -1 if big_endian else 1


@inline_kernel
def read_bits(data: Array, start: int, length: int, big_endian: bool) -> np.uint64:
    byte, shift, step = _lowest_bit(start, length, big_endian)
    raw = np.uint64(data[byte]) >> np.uint64(shift)
    done = 8 - shift
    while done < length:
        byte += step
        raw |= np.uint64(data[byte]) << np.uint64(done)
        done += 8
    spare = np.uint64(64 - length)
    return raw << spare >> spare


@inline_kernel
def write_bits(data: Array, start: int, length: int, big_endian: bool, raw: np.uint64) -> None:
    byte, shift, step = _lowest_bit(start, length, big_endian)
    done = 0
    while done < length:
        count = min(8 - shift, length - done)
        mask = ((1 << count) - 1) << shift
        bits = np.int64(np.uint64(raw) >> np.uint64(done) & np.uint64(0xFF)) << shift
        data[byte] = data[byte] & (0xFF ^ mask) | bits & mask
        byte, shift, done = byte + step, 0, done + count


@inline_kernel
def sign_extended(raw: np.uint64, length: int) -> np.int64:
    spare = 64 - length
    return np.int64(raw << np.uint64(spare)) >> spare
