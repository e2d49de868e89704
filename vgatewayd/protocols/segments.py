"""Reassembly of numbered segments, for tunnels and MOST telegrams alike.

Anything out of order abandons its transfer. Numbers cannot show that the end of one message has met
the start of another, so whoever takes a finished message also checks its CRC.
"""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import helper_kernel
from vgatewayd.protocols.octets import copy
from vgatewayd.protocols.record import ROOM, Cause, Record, integers

MAX_OPEN = 32  # on each bus
TIMEOUT_S = 2.0  # from the first segment to the last

TRANSFER = np.dtype(
    [
        *integers("key", "tag", "length"),
        *integers("expected"),  # the next segment's number; 0 if the row is free
        ("expires", "f8"),
        ("data", "u1", (ROOM,)),
    ]
)


@helper_kernel
def join(
    transfers: Array, key: int, tag: int, record: Record, chunk: Array, now: float, drops: Array
) -> bool:
    """Add a segment. If that finishes its message, the record's data becomes the whole of it."""
    if record.segments == 1:
        record.length = len(chunk)
        copy(chunk, record.data[: record.length])
        return True
    row, found = _row_for(transfers, key, tag, now, drops)
    transfer = transfers[row]
    if record.segment == 0:
        if transfer.expected:
            drops[
                Cause.SEGMENT_RESTARTED.value if found else Cause.SEGMENT_TOO_MANY_OPEN.value
            ] += 1
        transfer.key, transfer.tag, transfer.expires = key, tag, now + TIMEOUT_S
        transfer.length = transfer.expected = 0
    elif not found:
        drops[Cause.SEGMENT_NO_START.value] += 1
        return False
    in_order, end = record.segment == transfer.expected, transfer.length + len(chunk)
    transfer.expected = 0
    if not in_order or end > ROOM:
        drops[Cause.SEGMENT_TOO_LONG.value if in_order else Cause.SEGMENT_OUT_OF_ORDER.value] += 1
        return False
    copy(chunk, transfer.data[transfer.length : end])
    transfer.length = end
    if record.segments == 0:
        transfer.expected = record.segment + 1
        return False
    record.length = end
    copy(transfer.data[:end], record.data[:end])
    return True


@helper_kernel
def _row_for(transfers: Array, key: int, tag: int, now: float, drops: Array) -> tuple[int, bool]:
    """The open transfer of this key, else a free row, else the oldest."""
    spare, oldest = 0, np.inf
    for row in range(len(transfers)):
        transfer = transfers[row]
        if transfer.expected and transfer.expires < now:
            transfer.expected = 0
            drops[Cause.SEGMENT_TIMEOUT.value] += 1
        if transfer.expected and transfer.key == key and transfer.tag == tag:
            return row, True
        expires = transfer.expires if transfer.expected else -np.inf
        if expires < oldest:
            spare, oldest = row, expires
    return spare, False
