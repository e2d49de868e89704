"""FlexRay frames: a 5-byte header with its CRC, up to 127 words of payload, and the frame CRC."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import helper_kernel, lean_kernel
from vgatewayd.protocols.octets import as_array, copy, get, put
from vgatewayd.protocols.record import (
    FLEXRAY,
    FLEXRAY_CHECKED,
    Cause,
    Record,
    check_ranges,
    data_of,
    new_record,
    raise_if,
)

MAX_SLOT, MAX_PAYLOAD, CYCLES = 2047, 254, 64
HEADER, TRAILER = 5, 3
PREAMBLE, HAS_DATA, SYNC, STARTUP = 8, 4, 2, 1
CHANNELS = {"A": 1, "B": 2, "AB": 3}


def _frame_crc_table() -> Array:
    table = np.arange(256) << 16
    for _ in range(8):
        table = (table << 1 ^ (table >> 23) * 0x5D6DCB) & 0xFFFFFF
    return table


_FRAME_CRC = _frame_crc_table()


@helper_kernel
def header_crc(bits: int, count: int) -> int:
    crc = 0x01A
    for place in range(count):
        feedback = (crc >> 10 ^ bits >> count - 1 - place) & 1
        crc = (crc << 1 ^ feedback * 0x385) & 0x7FF
    return crc


@helper_kernel
def frame_crc(data: Array, channels: int) -> int:
    crc = 0xABCDEF if channels == 2 else 0xFEDCBA
    for index in range(len(data)):
        crc = (crc << 8 & 0xFFFFFF) ^ _FRAME_CRC[(crc >> 16 ^ data[index]) & 0xFF]
    return crc


@helper_kernel
def next_due(cycle: int, base: int, repetition: int) -> int:
    """The first cycle, from this one on, in which a multiplexed frame is due."""
    return (cycle + (base - cycle & repetition - 1)) & CYCLES - 1


@helper_kernel
def accept(record: Record, payload: Array) -> Cause:
    """Check a record's header fields, and give it its payload."""
    if record.id == 0 or record.indicators & (SYNC | STARTUP) == STARTUP:
        return Cause.FLEXRAY_HEADER
    if len(payload) > MAX_PAYLOAD or len(payload) & 1:
        return Cause.FLEXRAY_LENGTH
    record.length = len(payload)
    copy(payload, record.data[: record.length])
    return Cause.NONE


@lean_kernel
def write_frame(record: Record, data: Array, out: Array) -> int:
    """Write a frame whose payload is `data`, padded to the record's length. Returns its size."""
    protected = (record.indicators & (SYNC | STARTUP)) << 18 | record.id << 7 | record.length >> 1
    header = record.indicators << 35 | protected << 17 | header_crc(protected, 20) << 6
    end = HEADER + record.length
    put(out, 0, HEADER, header | record.cycle)
    copy(data, out[HEADER:end])
    put(out, end, TRAILER, frame_crc(out[:end], record.channels))
    return end + TRAILER


@lean_kernel
def read_frame(frame: Array, record: Record) -> Cause:
    """Read a frame into a record whose `channels` is already set."""
    end = len(frame) - TRAILER
    if end < HEADER:
        return Cause.FLEXRAY_LENGTH
    header = get(frame, 0, HEADER)
    if header_crc(header >> 17, 20) != header >> 6 & 0x7FF:
        return Cause.FLEXRAY_HEADER_CRC
    if end != HEADER + 2 * (header >> 17 & 0x7F):
        return Cause.FLEXRAY_LENGTH
    if frame_crc(frame[:end], record.channels) != get(frame, end, TRAILER):
        return Cause.FLEXRAY_FRAME_CRC
    record.indicators = header >> 35 & 0xF
    record.id = header >> 24 & MAX_SLOT
    record.cycle = header & CYCLES - 1
    return accept(record, frame[HEADER:end])


@dataclass(frozen=True)
class FlexRayFrame:
    """An odd payload gains a zero byte, since FlexRay counts in words."""

    slot: int
    payload: bytes = b""
    cycle: int = 0
    channel: str = "A"
    null: bool = False
    sync: bool = False
    startup: bool = False
    preamble: bool = False
    checked: bool = False  # in IEEE 1722, it travels whole, with its CRCs

    def __post_init__(self) -> None:
        check_ranges(
            slot=(self.slot, 1, MAX_SLOT),
            cycle=(self.cycle, 0, CYCLES - 1),
            length=(len(self.payload), 0, MAX_PAYLOAD),
        )
        if self.channel not in (("A", "B") if self.checked else CHANNELS):
            raise ValueError('channel must be "A" or "B", or "AB" for a frame without its CRCs')
        if self.startup and not self.sync:
            raise ValueError("a startup frame must be a sync frame")
        object.__setattr__(self, "payload", bytes(self.payload) + bytes(len(self.payload) % 2))

    def to_bytes(self) -> bytes:
        """Header, payload and frame CRC. The CRC is channel A's unless the channel is B."""
        record, out = self.to_record(), np.zeros(HEADER + MAX_PAYLOAD + TRAILER, np.uint8)
        return out[: write_frame(record, data_of(record), out)].tobytes()

    @classmethod
    def from_bytes(cls, frame: bytes, channel: str = "A") -> Self:
        record = new_record(channels=CHANNELS[channel])
        raise_if(read_frame(as_array(frame), record))
        return cls.from_record(record)

    def to_record(self) -> Record:
        indicators = PREAMBLE * self.preamble | SYNC * self.sync | STARTUP * self.startup
        return new_record(
            self.payload,
            form=FLEXRAY_CHECKED if self.checked else FLEXRAY,
            id=self.slot,
            cycle=self.cycle,
            channels=CHANNELS[self.channel],
            indicators=indicators | HAS_DATA * (not self.null),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        indicators = int(record["indicators"])
        return cls(
            int(record["id"]),
            data_of(record).tobytes(),
            int(record["cycle"]),
            list(CHANNELS)[record["channels"] - 1],
            null=not indicators & HAS_DATA,
            sync=bool(indicators & SYNC),
            startup=bool(indicators & STARTUP),
            preamble=bool(indicators & PREAMBLE),
            checked=bool(record["form"] == FLEXRAY_CHECKED),
        )
