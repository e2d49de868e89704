"""Our own format for whole records in the frames of any bus. `docs/frames.md` gives its layout.

A sealed record is a header, the data and a CRC-32, cut into segments. Each segment opens with a
last flag, the priority and its number. Each priority is a transfer of its own, so that an urgent
message can overtake one that is half sent.
"""

from vgatewayd.core.frames import (
    BIT_RATE_SWITCH,
    EXTENDED,
    FD,
    MAX_EXTENDED_ID,
    MAX_STANDARD_ID,
    REMOTE,
    Array,
)
from vgatewayd.core.kernel import helper_kernel
from vgatewayd.protocols.octets import copy, crc_32, get, put
from vgatewayd.protocols.record import MAX_MESSAGE, Cause, Record
from vgatewayd.protocols.segments import join

SEGMENT_HEADER, HEADER, CHECK = 2, 11, 4
DATA_START = SEGMENT_HEADER + HEADER
CARRIED_FLAGS = EXTENDED | REMOTE | FD | BIT_RATE_SWITCH


@helper_kernel
def seal(record: Record) -> int:
    """Put header and check around data that lies at `DATA_START`. Returns the end."""
    data, end = record.data[SEGMENT_HEADER:], HEADER + record.length
    put(data, 0, 5, record.id << 8 | record.flags)
    put(data, 5, 4, record.source << 16 | record.destination)
    put(data, 9, 2, record.operation << 12 | record.length)
    put(data, end, CHECK, crc_32(data[:end]))
    return SEGMENT_HEADER + end + CHECK


@helper_kernel
def label(segment: Array, number: int, last: bool, priority: int) -> None:
    put(segment, 0, SEGMENT_HEADER, last << 15 | priority << 12 | number)


@helper_kernel
def unseal(
    carrier: Record,
    segment: Array,
    tunnel: int,
    transfers: Array,
    whole: Record,
    now: float,
    drops: Array,
) -> bool:
    """Take a frame of a tunnel. True if that makes `whole` a finished, intact record."""
    if carrier.length <= SEGMENT_HEADER or carrier.flags & REMOTE:
        drops[Cause.SEGMENT_MALFORMED.value] += 1
        return False
    bits = get(segment, 0, SEGMENT_HEADER)
    whole.priority, whole.segment = bits >> 12 & 7, bits & 0xFFF
    whole.segments = (whole.segment + 1) * (bits >> 15)
    key = ~(tunnel << 3 | whole.priority)  # negative, unlike the keys of MOST's telegrams
    chunk = segment[SEGMENT_HEADER:]
    if not join(transfers, key, carrier.source, whole, chunk, now, drops):
        return False
    data = whole.data[:]
    length = get(data, 9, 2) & 0xFFF
    end = HEADER + length
    if end + CHECK > whole.length or crc_32(data[:end]) != get(data, end, CHECK):
        drops[Cause.SEGMENT_CHECK.value] += 1
        return False
    whole.id, whole.flags, whole.length = get(data, 0, 4), get(data, 4, 1), length
    whole.source, whole.destination = get(data, 5, 2), get(data, 7, 2)
    whole.operation = get(data, 9, 1) >> 4
    highest_id = MAX_EXTENDED_ID if whole.flags & EXTENDED else MAX_STANDARD_ID
    if whole.id > highest_id or whole.flags & ~CARRIED_FLAGS or length > MAX_MESSAGE:
        drops[Cause.SEGMENT_MALFORMED.value] += 1
        return False
    copy(data[HEADER:end], data[:length])
    return True
