"""WAVE's layers, from the inside out: 1609.2 unsecured data, WSMP, an 802.11 PSDU, OFDM framing."""

import re
import struct
import zlib
from collections.abc import Mapping

from vgatewayd.protocols.record import FrameError

ETHERTYPE = 0x88DC
EVERYONE = b"\xff" * 6
CHANNEL, RATE, POWER = 15, 16, 4  # WSMP's extensions
MAX_OVERHEAD = 8 + 5  # WSMP's header without extensions, and 1609.2's

# Mbit/s in a 10 MHz channel: the RATE bits, the first sent as bit 0.
RATE_BITS = {3: 0xB, 4.5: 0xF, 6: 0xA, 9: 0xE, 12: 0x9, 18: 0xD, 24: 0x8, 27: 0xC}

_PSID_RANGES = ((0, 0x00), (0x80, 0x8000), (0x4080, 0xC00000), (0x204080, 0xE0000000))
_UNSECURED = b"\x03\x80"
_BARE, _SNAP = b"\x88\xdc", b"\xaa\xaa\x03\x00\x00\x00\x88\xdc"
_MAC_HEADER = struct.Struct("<HH6s6s6sHH")
_QOS_DATA, _PLAIN_DATA, _NO_ACKNOWLEDGEMENT = 0x88, 0x08, 0x20
_FORWARDED = re.compile(rb"^Payload=((?:[0-9a-fA-F]{2})*)\r?$", re.MULTILINE)


class ByteReader:
    """Takes bytes from the front. Running out of them is a FrameError of the given cause."""

    def __init__(self, data: bytes, cause: str) -> None:
        self.rest, self.cause = data, cause

    def take(self, count: int) -> bytes:
        self.require(count <= len(self.rest))
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def number(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size))

    def require(self, condition: object) -> None:
        if not condition:
            raise FrameError(self.cause)


def write_psid(psid: int) -> bytes:
    size = sum(first <= psid for first, _ in _PSID_RANGES)
    first, prefix = _PSID_RANGES[size - 1]
    return (prefix + psid - first).to_bytes(size)


def _write_count(count: int) -> bytes:
    return bytes([count]) if count < 0x80 else (0x8000 + count).to_bytes(2)


def _read_count(reader: ByteReader) -> int:
    count = reader.number()
    return count if count < 0x80 else (count & 0x7F) << 8 | reader.number()


def write_wsm(data: bytes, psid: int, extensions: Mapping[int, int] | None = None) -> bytes:
    """A WAVE short message that holds `data` as 1609.2 unsecured data."""
    size = len(data).to_bytes(1 + (len(data) > 0xFF))
    content = _UNSECURED + bytes([0x80 + len(size)] * (len(data) > 0x7F)) + size + data
    header = b"\x03"
    if extensions:
        fields = (bytes([key, 1, value]) for key, value in extensions.items())
        header = b"\x0b" + _write_count(len(extensions)) + b"".join(fields)
    return header + b"\0" + write_psid(psid) + _write_count(len(content)) + content


def read_wsm(wsm: bytes) -> tuple[int, bytes]:
    """The PSID and the application's data. Padding after the message is passed over."""
    reader = ByteReader(wsm, "wave_wsmp")
    first = reader.number()
    reader.require(first & 0xF7 == 3)
    for _ in range(_read_count(reader) if first & 8 else 0):
        reader.take(1)
        reader.take(_read_count(reader))
    reader.require(reader.number() == 0 and reader.rest and reader.rest[0] < 0xF0)
    size = 1 + sum(reader.rest[0] >= lowest for lowest in (0x80, 0xC0, 0xE0))
    lowest, prefix = _PSID_RANGES[size - 1]
    psid = reader.number(size) - prefix + lowest

    reader = ByteReader(reader.take(_read_count(reader)), "wave_1609_2")
    reader.require(reader.take(2) == _UNSECURED)
    length = reader.number()
    data = reader.take(length if length < 0x80 else reader.number(length & 0x7F))
    reader.require(not reader.rest)
    return psid, data


def write_psdu(wsm: bytes, source: bytes, sequence: int = 0, snap: bool = False) -> bytes:
    """An 802.11 broadcast outside any network, with its FCS."""
    numbering = sequence << 4 & 0xFFFF
    frame = _MAC_HEADER.pack(
        _QOS_DATA, 0, EVERYONE, source, EVERYONE, numbering, _NO_ACKNOWLEDGEMENT
    )
    frame += (_SNAP if snap else _BARE) + wsm
    return frame + zlib.crc32(frame).to_bytes(4, "little")


def read_psdu(psdu: bytes, has_fcs: bool = True) -> bytes:
    """The WAVE short message in an 802.11 frame."""
    frame = psdu[:-4] if has_fcs else psdu
    if has_fcs and zlib.crc32(frame).to_bytes(4, "little") != psdu[-4:]:
        raise FrameError("wave_fcs")
    reader = ByteReader(frame, "wave_802_11")
    kind = reader.number()
    reader.require(kind in (_QOS_DATA, _PLAIN_DATA))
    reader.take(_MAC_HEADER.size - 1 - 2 * (kind == _PLAIN_DATA))
    llc = _SNAP if reader.rest.startswith(_SNAP) else _BARE
    reader.require(reader.take(len(llc)) == llc)
    return reader.rest


def write_signal(rate_mbps: float, length: int) -> bytes:
    """The SIGNAL field, packed with its first bit as bit 0 of byte 0."""
    bits = RATE_BITS[rate_mbps] | length << 5
    return (bits | bits.bit_count() % 2 << 17).to_bytes(3, "little")


def symbols_and_pad(rate_mbps: float, length: int) -> tuple[int, int]:
    """The OFDM symbols that SERVICE, a PSDU and the tail take, and the pad bits that fill them."""
    bits, bits_per_symbol = 16 + 8 * length + 6, round(8 * rate_mbps)
    return -(-bits // bits_per_symbol), -bits % bits_per_symbol


def write_ppdu(psdu: bytes, rate_mbps: float) -> bytes:
    """SIGNAL, SERVICE, PSDU, tail and pad, before scrambling, and filled up to whole bytes."""
    _, pad_bits = symbols_and_pad(rate_mbps, len(psdu))
    return write_signal(rate_mbps, len(psdu)) + bytes(2) + psdu + bytes((6 + pad_bits + 7) // 8)


def read_ppdu(ppdu: bytes) -> bytes:
    bits = int.from_bytes(ppdu[:3], "little")
    psdu = ppdu[5:][: bits >> 5 & 0xFFF]
    for rate_mbps, code in RATE_BITS.items():
        if code == bits & 0xF and write_ppdu(psdu, rate_mbps) == ppdu:
            return psdu
    raise FrameError("wave_signal")


def write_immediate_forward(data: bytes, psid: int, channel: int) -> bytes:
    """The datagram that asks a USDOT roadside unit to broadcast `data` once."""
    return (
        f"Version=0.7\nType=vgatewayd\nPSID=0x{write_psid(psid).hex().upper()}\nPriority=0\n"
        f"TxMode=CONT\nTxChannel={channel}\nTxInterval=0\nDeliveryStart=\nDeliveryStop=\n"
        f"Signature=False\nEncryption=False\nPayload={data.hex().upper()}\n"
    ).encode()


def read_datagram(datagram: bytes) -> bytes:
    """The application's data in either of the datagrams that go to a UDP peer."""
    if datagram.startswith(b"Version=") and (found := _FORWARDED.search(datagram)):
        return bytes.fromhex(found[1].decode())
    return read_wsm(read_psdu(read_ppdu(datagram)))[1]
