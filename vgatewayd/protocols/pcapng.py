"""Capture files: pcapng's blocks, the link types that we write, and a reader."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, REMOTE, Array, Frames
from vgatewayd.protocols.record import FrameError

ETHERNET, RADIOTAP, FLEXRAY, SOCKETCAN, IPV4 = 1, 127, 210, 227, 228
MAX_BLOCK = 2**24

_SECTION, _INTERFACE, _PACKET, _BYTE_ORDER = 0x0A0D0D0A, 1, 6, 0x1A2B3C4D
_CLASSIC_MAGICS = (0xA1B2C3D4, 0xA1B23C4D)
_DIRECTION = 2 | 4 << 16  # the option's code and length; its value is 1 for in and 2 for out
_HAS_FCS = 0x10

_CAN_BLOCK = np.dtype(
    [
        *[(name, "<u4") for name in ("type", "size", "bus", "high", "low", "kept", "original")],
        ("id", ">u4"),
        ("length", "u1"),
        ("fd_flags", "u1"),
        ("reserved", "u2"),
        ("data", "u1", (64,)),
        *[(name, "<u4") for name in ("option", "direction", "no_more", "size_again")],
    ]
)
_FD_ONLY = slice(44, 100)


def _block(kind: int, body: bytes) -> bytes:
    size = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + size + body + size


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def section() -> bytes:
    return _block(_SECTION, struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1))


def interface(link_type: int, name: str) -> bytes:
    text = name.encode()
    return _block(
        _INTERFACE, struct.pack("<HHIHH", link_type, 0, 0, 2, len(text)) + _padded(text) + bytes(4)
    )


def _microseconds(times: Array | float) -> Array:
    return np.rint(np.clip(np.multiply(times, 1e6), 0, 2**62)).astype(np.uint64)


def packet(number: int, time: float, data: bytes, sent: bool) -> bytes:
    """A packet on the interface of this number."""
    high, low = divmod(int(_microseconds(time)), 2**32)
    header = struct.pack("<5I", number, high, low, len(data), len(data))
    return _block(_PACKET, header + _padded(data) + struct.pack("<3I", _DIRECTION, 1 + sent, 0))


def can_packets(frames: Frames, times: Array | float, sent: bool) -> bytes:
    """A packet for each frame, on the interface of its bus's number."""
    blocks, flags = np.zeros(len(frames), _CAN_BLOCK), frames["flags"].astype(np.uint32)
    is_fd = flags & FD != 0
    blocks["type"], blocks["bus"] = _PACKET, frames["bus"]
    blocks["high"], blocks["low"] = np.divmod(_microseconds(times), np.uint64(2**32))
    blocks["kept"] = blocks["original"] = np.where(is_fd, 72, 16)
    blocks["size"] = blocks["size_again"] = blocks["kept"] + 44
    blocks["id"] = frames["id"]
    for flag, bit in ((EXTENDED, 31), (REMOTE, 30), (ERROR, 29)):
        blocks["id"] |= flags // flag % 2 << bit
    blocks["length"], blocks["data"] = frames["length"], frames["data"]
    blocks["fd_flags"] = 4 * is_fd + flags // BIT_RATE_SWITCH % 2
    blocks["option"], blocks["direction"] = _DIRECTION, 1 + sent
    keep = np.ones((len(frames), _CAN_BLOCK.itemsize), np.bool_)
    keep[:, _FD_ONLY] = is_fd[:, None]
    return blocks.view(np.uint8)[keep.ravel()].tobytes()


def whole_blocks(blocks: bytes, room: float) -> tuple[bytes, int]:
    """The leading blocks that fit in so many bytes, and their count."""
    end = count = 0
    while end < len(blocks) and end + (size := struct.unpack_from("<4xI", blocks, end)[0]) <= room:
        end, count = end + size, count + 1
    return blocks[:end], count


def as_flexray(frame: bytes, channel: str) -> bytes:
    """This link type has the channel and no error flags, and then the frame without its CRC."""
    return (b"\x81\0" if channel == "B" else b"\x01\0") + frame[:-3]


def as_udp(datagram: bytes, port: int) -> bytes:
    """A datagram in stand-in IPv4 and UDP headers, whose port tells Wireshark what it holds."""
    here = 0x7F000001
    fields = [0x4500, 28 + len(datagram), 0, 0, 64 << 8 | 17]
    checksum = 0xFFFF - (sum(fields) + 2 * here) % 0xFFFF
    udp = struct.pack(">4H", port, port, 8 + len(datagram), 0)
    return struct.pack(">6H2I", *fields, checksum, here, here) + udp + datagram


def as_radiotap(psdu: bytes, rate_mbps: float, channel: int) -> bytes:
    half_rate_ofdm_at_5_ghz = 0x4140
    fields = _HAS_FCS, round(2 * rate_mbps), 5000 + 5 * channel, half_rate_ofdm_at_5_ghz
    return struct.pack("<HHIBBHH", 0, 14, 0b1110, *fields) + psdu


def read_radiotap(data: bytes) -> tuple[bytes, bool]:
    """The 802.11 frame, and whether it ends in its FCS."""
    size, at = int.from_bytes(data[2:4], "little"), 8
    if not 8 <= size <= len(data):
        raise FrameError("wave_radiotap")
    while at < size and data[at - 1] & 0x80:  # more words that say which fields are present
        at += 4
    if data[4] & 1:  # the timer, aligned to its 8 bytes
        at += -at % 8 + 8
    return data[size:], bool(data[4] & 2 and at < size and data[at] & _HAS_FCS)


def read_packets(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The link type and bytes of each packet in a pcapng or pcap file."""
    start = file.read(4)
    try:
        if start == _SECTION.to_bytes(4):
            yield from _read_blocks(file, start)
            return
        for order in "<>":
            if struct.unpack(f"{order}I", start.ljust(4))[0] in _CLASSIC_MAGICS:
                yield from _read_classic(file, order)
                return
    except (struct.error, IndexError) as error:
        raise FrameError("capture_damaged") from error
    raise FrameError("capture_unknown_format")


def _read(file: BinaryIO, size: int) -> bytes:
    if not 0 <= size <= MAX_BLOCK or len(data := file.read(size)) < size:
        raise FrameError("capture_damaged")
    return data


def _read_classic(file: BinaryIO, order: str) -> Iterator[tuple[int, bytes]]:
    (link_type,) = struct.unpack(f"{order}16xI", file.read(20))
    while header := file.read(16):
        yield link_type & 0xFFFF, _read(file, struct.unpack(f"{order}8xI4x", header)[0])


def _read_blocks(file: BinaryIO, start: bytes) -> Iterator[tuple[int, bytes]]:
    order = "<"
    link_types: list[int] = []
    while head := start + file.read(12 - len(start)):
        start = b""
        if head.startswith(_SECTION.to_bytes(4)):
            order, link_types = ">" if head[8:] == _BYTE_ORDER.to_bytes(4) else "<", []
        kind, size = struct.unpack(f"{order}II4x", head)
        body = head[8:] + _read(file, size - 12)
        if kind == _INTERFACE:
            link_types += struct.unpack_from(f"{order}H", body)
        elif kind == _PACKET:
            number, length = struct.unpack_from(f"{order}I8xI", body)
            yield link_types[number], body[20 : 20 + length]
