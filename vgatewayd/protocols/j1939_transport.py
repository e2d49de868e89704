"""Joins the packets of J1939's transport protocol (J1939-21), as a passive listener.

A sender has one broadcast (BAM) open at a time, and one connection (RTS/CTS) to each receiver.
A receiver may ask for packets again, so they are kept by number. Nothing is ever sent.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import payload
from vgatewayd.protocols.j1939 import EVERYONE, TRANSFER_CONTROL, Address

REQUEST_TO_SEND, CLEAR_TO_SEND, BROADCAST, ABORT = 0x10, 0x11, 0x20, 0xFF
PACKET_BYTES = 7
BROADCAST_PAUSE_S, CONNECTION_PAUSE_S = 0.75, 1.25
MAX_OPEN = 256

_Key = tuple[int, int, int]  # bus, sender, receiver


class Group(NamedTuple):
    address: Address
    data: bytes


@dataclass
class _Transfer:
    address: Address
    size: int
    count: int
    heard: float
    packets: dict[int, bytes] = field(default_factory=dict)

    def has_lapsed(self, time: float) -> bool:
        broadcast = self.address.destination == EVERYONE
        return time - self.heard > (BROADCAST_PAUSE_S if broadcast else CONNECTION_PAUSE_S)


class TransportReader:
    def __init__(self, drops: Counter[str]) -> None:
        self._drops = drops
        self._open: dict[_Key, _Transfer] = {}

    def add(self, row: np.void) -> Group | None:
        """The parameter group that this control or data frame completes."""
        address, data, time = Address.of(int(row["id"])), payload(row), float(row["time"])
        key = int(row["bus"]), address.source, address.destination
        if address.pgn != TRANSFER_CONTROL:
            return self._add_packet(key, data, time)
        if len(data) == 8:
            self._control(key, data, time)
        return None

    def _control(self, key: _Key, data: bytes, time: float) -> None:
        bus, source, destination = key
        opposite = bus, destination, source
        pgn = int.from_bytes(data[5:], "little") & 0x3FFFF
        if data[0] in (BROADCAST, REQUEST_TO_SEND):
            self._abandon(key)
            if len(self._open) == MAX_OPEN:
                self._abandon(next(iter(self._open)))
            size, count = int.from_bytes(data[1:3], "little"), data[3]
            if 0 <= count * PACKET_BYTES - size < PACKET_BYTES:
                self._open[key] = _Transfer(Address(pgn, source, destination), size, count, time)
        elif data[0] == CLEAR_TO_SEND and opposite in self._open:
            self._open[opposite].heard = time
        elif data[0] == ABORT:
            for either in (key, opposite):
                if either in self._open and self._open[either].address.pgn == pgn:
                    self._abandon(either)

    def _add_packet(self, key: _Key, data: bytes, time: float) -> Group | None:
        transfer = self._open.get(key)
        if transfer is None:
            return None
        if not data or transfer.has_lapsed(time) or not _is_expected(transfer, data[0]):
            self._abandon(key)
            return None
        transfer.heard = time
        transfer.packets[data[0]] = data[1 : 1 + PACKET_BYTES]
        if len(transfer.packets) < transfer.count:
            return None
        joined = b"".join(packet for _, packet in sorted(transfer.packets.items()))
        if len(joined) < transfer.size:
            self._abandon(key)
            return None
        del self._open[key]
        return Group(transfer.address, joined[: transfer.size])

    def _abandon(self, key: _Key) -> None:
        if self._open.pop(key, None):
            self._drops["broken_j1939_transfer"] += 1


def _is_expected(transfer: _Transfer, number: int) -> bool:
    """A broadcast repeats nothing, so after a gap its packets could be those of the next one."""
    if transfer.address.destination == EVERYONE:
        return number == len(transfer.packets) + 1 <= transfer.count
    return 1 <= number <= transfer.count
