"""Claims a J1939 source address (J1939-81), when one is first needed, and then defends it."""

import zlib
from math import inf

import numpy as np

from vgatewayd.core.frames import NO_FRAMES, Array, Frames, frame, payload
from vgatewayd.protocols import j1939
from vgatewayd.protocols.j1939 import Address

CONTEST_S = 0.25
SELF_CONFIGURED = range(128, 248)

_CAN_CHOOSE_ADDRESS = 1 << 63  # The lower NAME wins, so ours loses to any ECU that cannot move.
_FUNCTION_NOT_AVAILABLE = 0xFF << 40
_IDENTITY_MASK = (1 << 21) - 1


class AddressClaim:
    def __init__(self, bus: int, preferred: int, vehicle: str) -> None:
        self.address = preferred
        self.usable_from = inf
        self._bus = bus
        identity = zlib.crc32(vehicle.encode()) & _IDENTITY_MASK
        self._name = _CAN_CHOOSE_ADDRESS | _FUNCTION_NOT_AVAILABLE | identity
        self._taken: set[int] = set()
        self._claimed = False

    def begin(self, now: float) -> Frames:
        """Claim an address that has not been heard in use, unless one is held already."""
        if self._claimed:
            return NO_FRAMES
        self._claimed = True
        return self._claim_a_free_one(now)

    def receive(self, frames: Frames, heard: Array, now: float) -> list[Frames]:
        """`heard` picks the 29-bit data frames that others sent on this bus."""
        ids = frames["id"]
        if not self._claimed:
            self._taken.update(np.flatnonzero(np.bincount(ids[heard] & 0xFF)).tolist())
            return []
        formats = ids >> 8 & 0x3FF00
        answers = []
        for row in frames[heard & ((formats == j1939.REQUEST) | (formats == j1939.ADDRESS_CLAIM))]:
            sender, data = Address.of(int(row["id"])), payload(row)
            if sender.pgn == j1939.REQUEST:
                for_us = sender.destination in (j1939.EVERYONE, self.address)
                if for_us and data[:3] == j1939.pgn_bytes(j1939.ADDRESS_CLAIM):
                    answers.append(self._announcement(now))
            elif len(data) == 8 and sender.source != j1939.NO_ADDRESS:
                self._taken.add(sender.source)
                if sender.source == self.address:
                    ours_wins = self._name < int.from_bytes(data, "little")
                    answers.append(
                        (self._announcement if ours_wins else self._claim_a_free_one)(now)
                    )
        return answers

    def _claim_a_free_one(self, now: float) -> Frames:
        free = (n for n in (self.address, *SELF_CONFIGURED) if n not in self._taken)
        self.address = next(free, j1939.NO_ADDRESS)
        self.usable_from = inf if self.address == j1939.NO_ADDRESS else now + CONTEST_S
        return self._announcement(now)

    def _announcement(self, now: float) -> Frames:
        can_id = Address(j1939.ADDRESS_CLAIM, self.address).can_id
        return frame(can_id, self._name.to_bytes(8, "little"), time=now, bus=self._bus)
