"""The priority input queue, between the buses and diagnosis.

Diagnosis takes frames in time order. Priority only decides what is shed when it cannot keep up:
whatever would lose arbitration on a CAN bus, unless the config ranks it otherwise.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vgatewayd.config.bus import Bus
from vgatewayd.core.frames import ERROR, EXTENDED, FRAME, NO_FRAMES, OWN, Array, Frames

CAPACITY = 65_536
_PLAIN = np.dtype(f"V{FRAME.itemsize}")  # NumPy copies these whole, and records field by field.
_EXTENSION_BITS = 18


class InputQueue:
    def __init__(self, buses: Sequence[Bus], drops: Counter[str], capacity: int = CAPACITY) -> None:
        self._buses, self._drops, self._capacity = buses, drops, capacity
        self._rows = np.empty(capacity, _PLAIN)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def put(self, frames: Frames) -> set[int]:
        """Add frames. Gives the buses that lost any."""
        end = self._count + len(frames)
        if end > self._capacity:
            return self._shed(np.concatenate([self._rows[: self._count], frames.view(_PLAIN)]))
        self._rows[self._count : end] = frames.view(_PLAIN)
        self._count = end
        return set()

    def take(self, until: float, most: int) -> tuple[Frames, float]:
        """The oldest frames up to a time, and the time up to which none is left behind."""
        if not self._count:
            return NO_FRAMES, until
        rows = self._rows[: self._count]
        times = rows.view(FRAME)["time"]
        order = times.argsort(kind="stable")
        count = int(times[order].searchsorted(until, side="right"))
        if count > most:
            count, until = most, float(times[order[most]])
        taken = rows.take(order[:count]).view(FRAME)
        self._count -= count
        self._rows[: self._count] = rows.take(order[count:])
        return taken, until

    def _shed(self, rows: Array) -> set[int]:
        """Frees a quarter of the queue, so that this sort is rare.

        Within an ID the oldest go first.
        """
        frames, self._count = rows.view(FRAME), self._capacity * 3 // 4
        order = np.lexsort((-np.arange(len(frames)), self._ranks(frames)))
        self._rows[: self._count] = rows[np.sort(order[: self._count])]
        self._drops["input_queue"] += len(frames) - self._count
        return set(np.unique(frames["bus"][order[self._count :]]).tolist())

    def _ranks(self, frames: Frames) -> Array:
        """An 11-bit ID beats every 29-bit ID that begins with the same bits."""
        ids = frames["id"].astype(np.int64)
        extended = frames["flags"] & EXTENDED != 0
        ranks = np.where(extended, ids << 1 | 1, ids << _EXTENSION_BITS + 1)
        for index, bus in enumerate(self._buses):
            for priority in bus.priority:
                chosen = (frames["bus"] == index) & (ids == priority.id)
                ranks[chosen] = priority.rank << _EXTENSION_BITS + 1
        ranks[frames["flags"] & (ERROR | OWN) != 0] = -1
        return ranks
