"""MOST25 and MOST150: control messages, the telegrams that carry them, and data packets.

A function's ID is 0xBBIIFFF: its FBlockID, InstID and FktID. MOST's own CRC stays in the network
controller; `check` is our CRC-32 of a whole message, which travels beside its telegrams.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import fused_kernel, lean_kernel
from vgatewayd.protocols.octets import as_array, copy, crc_32, get, part, put
from vgatewayd.protocols.record import (
    MAX_MESSAGE,
    MOST,
    MOST_PACKET,
    MOST_TELEGRAM,
    NO_ADDRESS,
    STATUS,
    Cause,
    Record,
    check_ranges,
    data_of,
    new_record,
    raise_if,
)
from vgatewayd.protocols.segments import MAX_OPEN, TRANSFER, join

MAX_FUNCTION = 0xFFF_FFFF
FIRST_NODE, BROADCAST = 0x0100, 0x03FF
WHOLE, FIRST, MIDDLE, LAST, SIZE_PREFIX = range(5)  # TelID


@fused_kernel
def telegram_room(generation: int) -> int:
    """The data bytes in a telegram. A segment spends one on its counter."""
    return 12 if generation == 25 else 45


@fused_kernel
def packet_room(generation: int) -> int:
    return 1014 if generation == 25 else MAX_MESSAGE


@lean_kernel
def write_telegram(record: Record, data: Array, out: Array) -> int:
    """Write a telegram's body. Returns its size."""
    counted = record.segments != 1 and record.segment >= 0
    last = record.segment + 1 == record.segments
    position = WHOLE if not counted else FIRST if record.segment == 0 else LAST if last else MIDDLE
    position = SIZE_PREFIX if record.segment < 0 else position
    width = 1 if record.generation == 25 else 2
    start = 4 + width + counted
    end = 17 if record.generation == 25 else start + len(data)
    put(out, 0, 4, record.id << 4 | record.operation)
    put(out, 4, width, position << 8 * width - 4 | len(data) + counted)
    if counted:
        out[start - 1] = record.segment
    copy(data, part(out, start, end))
    return end


@lean_kernel
def read_telegram(body: Array, record: Record) -> Cause:
    """Read a body into a record whose `generation` is already set. A size prefix is segment -1."""
    width = 1 if record.generation == 25 else 2
    if len(body) < 4 + width:
        return Cause.MOST_LENGTH
    position, length = body[4] >> 4, get(body, 4, width) & (1 << 8 * width - 4) - 1
    counted = FIRST <= position <= LAST
    start, end = 4 + width + counted, 4 + width + length
    size = 17 if record.generation == 25 else end
    if length > telegram_room(record.generation) or len(body) != size or start > end:
        return Cause.MOST_LENGTH
    record.segment = get(body, start - 1, 1) if counted else -1 if position == SIZE_PREFIX else 0
    if position > SIZE_PREFIX or (counted and (position == FIRST) != (record.segment == 0)):
        return Cause.MOST_HEADER
    record.segments = 1 if position == WHOLE else record.segment + 1 if position == LAST else 0
    record.id, record.operation = get(body, 0, 4) >> 4, body[3] & 0xF
    record.length = end - start
    copy(part(body, start, end), part(record.data, 0, record.length))
    return Cause.NONE


@fused_kernel
def join_telegram(transfers: Array, record: Record, now: float, drops: Array) -> bool:
    """Add a telegram. If that finishes its message, the record becomes that message."""
    if record.segment < 0:
        return False
    if record.segments != 1:
        key = record.id << 4 | record.operation
        tag = record.check << 32 | record.source << 16 | record.destination
        if not join(transfers, key, tag, record, record.data[: record.length], now, drops):
            return False
    if record.length > MAX_MESSAGE:
        drops[Cause.SEGMENT_TOO_LONG.value] += 1
    elif crc_32(part(record.data, 0, record.length)) != record.check:
        drops[Cause.MOST_CHECK.value] += 1
    else:
        return True
    return False


@lean_kernel
def _join_one(transfers: Array, record: Record, drops: Array) -> bool:
    return join_telegram(transfers, record, 0.0, drops)


class _Unit:
    """What the MOST objects share: their fields have the names of a record's."""

    _form: int
    data: bytes
    source: int
    destination: int

    def _check(self, room: int, generation: int = 150, **ranges: tuple[int, int, int]) -> None:
        check_ranges(
            length=(len(self.data), 0, room),
            source=(self.source, 0, NO_ADDRESS),
            destination=(self.destination, 0, NO_ADDRESS),
            **ranges,
        )
        if generation not in (25, 150):
            raise ValueError("generation must be 25 or 150")

    def to_record(self) -> Record:
        return new_record(form=self._form, **vars(self))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        names = [field.name for field in fields(cls) if field.name != "data"]  # type: ignore[arg-type]
        values = {name: int(record[name]) for name in names}
        return cls(**values | {"data": data_of(record).tobytes()})


@dataclass(frozen=True)
class MostTelegram(_Unit):
    """One of a message's telegrams. `segments` is 0 where a receiver cannot know it yet."""

    _form = MOST_TELEGRAM
    id: int
    data: bytes
    operation: int = STATUS
    source: int = FIRST_NODE
    destination: int = BROADCAST
    generation: int = 150
    segment: int = 0
    segments: int = 1
    check: int = 0

    def __post_init__(self) -> None:
        self._check(
            telegram_room(self.generation) - (self.segments != 1 and self.segment >= 0),
            self.generation,
            id=(self.id, 0, MAX_FUNCTION),
            operation=(self.operation, 0, 15),
            segment=(self.segment, -1, 255),
        )

    def to_bytes(self) -> bytes:
        """The body. The addresses travel outside it."""
        record, out = self.to_record(), np.zeros(64, np.uint8)
        return out[: write_telegram(record, data_of(record), out)].tobytes()

    @classmethod
    def from_bytes(cls, body: bytes, generation: int = 150) -> Self:
        record = cls(0, b"", generation=generation).to_record()
        raise_if(read_telegram(as_array(body), record))
        return cls.from_record(record)


@dataclass(frozen=True)
class MostMessage(_Unit):
    """A whole control message. IEEE 1722 has no room for its destination; its telegrams do."""

    _form = MOST
    id: int
    data: bytes = b""
    operation: int = STATUS
    source: int = FIRST_NODE
    destination: int = BROADCAST

    def __post_init__(self) -> None:
        self._check(MAX_MESSAGE, id=(self.id, 0, MAX_FUNCTION), operation=(self.operation, 0, 15))

    def telegrams(self, generation: int = 150) -> list[MostTelegram]:
        room = telegram_room(generation)
        room -= len(self.data) > room
        chunks = [self.data[start : start + room] for start in range(0, len(self.data) or 1, room)]
        header = self.operation, self.source, self.destination, generation
        return [
            MostTelegram(
                self.id,
                chunk,
                *header,
                segment=number,
                segments=len(chunks) * (number + 1 == len(chunks)),
                check=zlib.crc32(self.data),
            )
            for number, chunk in enumerate(chunks)
        ]


@dataclass(frozen=True)
class MostPacket(_Unit):
    _form = MOST_PACKET
    data: bytes
    source: int = FIRST_NODE
    destination: int = BROADCAST
    generation: int = 150

    def __post_init__(self) -> None:
        self._check(packet_room(self.generation), self.generation)


def reassemble(telegrams: Iterable[MostTelegram]) -> list[MostMessage]:
    """The messages that these telegrams carry whole and intact."""
    transfers, drops = np.zeros(MAX_OPEN, TRANSFER), np.zeros(len(Cause), np.int64)
    records = (telegram.to_record() for telegram in telegrams)
    return [
        MostMessage.from_record(record) for record in records if _join_one(transfers, record, drops)
    ]
