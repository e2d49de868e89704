"""CAN frames into and out of records. A 29-bit ID is read as J1939 lays it out."""

import numpy as np

from vgatewayd.core.frames import BIT_RATE_SWITCH, EXTENDED, FD, FRAME, MAX_DATA, REMOTE, Array
from vgatewayd.core.kernel import fused_kernel
from vgatewayd.protocols.octets import copy, part, put
from vgatewayd.protocols.record import NO_ADDRESS, STATUS, Record

GLOBAL_ADDRESS = 0xFF
FIRST_BROADCAST_FORMAT = 240  # from this PDU format on, an ID holds no destination

_ROW_SIZE = FRAME.itemsize
_ID, _BUS, _FLAGS, _LENGTH, _DATA = (
    FRAME.fields[name][1]  # type: ignore[index]
    for name in ("id", "bus", "flags", "length", "data")
)
_FD_LENGTHS = np.array([*range(9), 12, 16, 20, 24, 32, 48, 64])
_PADDED_LENGTH = _FD_LENGTHS[np.searchsorted(_FD_LENGTHS, np.arange(MAX_DATA + 1))]


@fused_kernel
def read_can(frame: Record, record: Record) -> None:
    """Fill in all but the data, which can stay where it is."""
    record.id, record.length = frame.id, min(frame.length, MAX_DATA)
    record.flags = frame.flags & (EXTENDED | REMOTE | FD | BIT_RATE_SWITCH)
    record.form = record.cycle = record.channels = 0
    record.operation = STATUS
    if record.flags & EXTENDED:
        addressed = record.id >> 16 & 0xFF < FIRST_BROADCAST_FORMAT
        record.priority, record.source = record.id >> 26 & 7, record.id & 0xFF
        record.destination = record.id >> 8 & 0xFF if addressed else GLOBAL_ADDRESS
    else:
        record.priority = record.id >> 8 & 7
        record.source = record.destination = NO_ADDRESS


@fused_kernel
def write_can(record: Record, data: Array, bus: int, out: Array) -> int:
    """Write the bytes of a `FRAME` row. Returns their count."""
    put(out, 0, _ID, 0)
    for place in range(4):
        out[_ID + place] = record.id >> 8 * place
    out[_BUS], out[_FLAGS], out[_LENGTH] = bus, record.flags, _PADDED_LENGTH[len(data)]
    copy(data, part(out, _DATA, _ROW_SIZE))
    return _ROW_SIZE
