"""The kernels for bytes, against plain Python."""

import random
import zlib

from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from vgatewayd.protocols import octets
from vgatewayd.protocols.octets import as_array, copy, part

crc_32 = njit(lambda data: octets.crc_32(data))
get = njit(lambda data, at, size: octets.get(data, at, size))
put = njit(lambda data, at, size, value: octets.put(data, at, size, value))


@njit
def copy_within(data, source, target):
    copy(part(data, source[0], source[1]), part(data, target[0], target[1]))


def test_the_crc_is_zlibs_at_every_length_and_alignment():
    data = random.Random(0).randbytes(1600)
    for start in range(8):
        for end in [*range(start, 80), len(data)]:
            assert crc_32(as_array(data)[start:end]) == zlib.crc32(data[start:end])


@given(st.binary(min_size=12, max_size=12), st.integers(0, 4), st.integers(-(2**63), 2**63 - 1))
def test_numbers_are_big_endian_and_touch_only_their_bytes(data, at, value):
    for size in range(9):
        array = as_array(data)
        assert get(array, at, size) % 2**64 == int.from_bytes(data[at : at + size])
        put(array, at, size, value)
        written = (value % 256**size).to_bytes(size)
        assert array.tobytes() == data[:at] + written + data[at + size :]


def test_parts_are_slices_and_a_copy_pads_with_zeros_even_where_they_overlap():
    rng = random.Random(1)
    for _ in range(2000):
        data = bytearray(rng.randbytes(rng.randrange(40)))
        source, target = ((rng.randrange(45), rng.randrange(45)) for _ in range(2))
        copy_within(array := as_array(data), source, target)
        room = len(data[slice(*target)])
        data[slice(*target)] = data[slice(*source)][:room].ljust(room, b"\0")
        assert array.tobytes() == data
