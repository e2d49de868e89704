"""Joins ISO-TP frames into messages, for many ECUs at once.

can-isotp does the joining. Its timers read the real clock, so they are set never to expire, and a
transfer is given up by the times of its frames instead.
"""

import logging
from collections import Counter

import isotp
import numpy as np

from vgatewayd.core.frames import payload

MAX_PAUSE_S = 1.0
FIRST_FRAME, CONSECUTIVE_FRAME = 1, 2  # the first byte's upper half; a single frame has 0

_NEVER_MS = 10**15
_ANY_ADDRESS = isotp.Address(txid=0, rxid=1)  # each stream has only its own ECU's frames

logging.getLogger("isotp").disabled = True  # Its errors are counted as drops.


class _Reassembly:
    def __init__(self, drops: Counter[str]) -> None:
        self._waiting: list[isotp.CanMessage] = []
        self._heard = 0.0
        self._layer = isotp.TransportLayerLogic(
            rxfn=lambda _timeout: self._waiting.pop() if self._waiting else None,
            txfn=lambda _message: None,
            address=_ANY_ADDRESS,
            error_handler=lambda _error: drops.update(["broken_isotp_transfer"]),
            params={"listen_mode": True, "rx_consecutive_frame_timeout": _NEVER_MS},
        )

    def add(self, data: bytes, time: float) -> bytes | None:
        if time - self._heard > MAX_PAUSE_S:
            self._layer.stop_receiving()
        self._heard = time
        self._waiting.append(isotp.CanMessage(arbitration_id=1, dlc=len(data), data=data))
        self._layer.process()
        message = self._layer.recv()
        return None if message is None else bytes(message)


class IsoTpReader:
    def __init__(self, drops: Counter[str]) -> None:
        self._drops = drops
        self._streams: dict[tuple[int, int], _Reassembly] = {}

    def add(self, row: np.void) -> bytes | None:
        """The message that this frame completes."""
        sender = int(row["bus"]), int(row["id"])
        if sender not in self._streams:
            self._streams[sender] = _Reassembly(self._drops)
        return self._streams[sender].add(payload(row), float(row["time"]))
