"""The events that the broker has yet to acknowledge. When it is full, the least important go."""

import asyncio
import heapq
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, islice

from vgatewayd.storage.problems import Event

IMPORTANCES = 4

_HEALTHY = {"ok", "safe", "good", "up", "cleared", "normal"}
_HARMLESS = _HEALTHY | {None, "asleep", "unavailable", "unknown", "suspect"}


class Spool:
    def __init__(self, saved: Mapping[int, bytes], drops: Counter[str], max_mb: float) -> None:
        self.max_mb = max_mb
        self.unsaved: set[int] = set()  # the numbers that have come or gone since the last commit
        self._drops = drops
        self._queues: list[dict[int, bytes]] = [{} for _ in range(IMPORTANCES)]
        self._numbers = count(max(saved, default=0) + 1)
        self._bytes = 0
        self._readers: list[asyncio.Event] = []
        for number, payload in sorted(saved.items()):
            self._enqueue(number, payload, json.loads(payload))

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def add(self, event: Event) -> None:
        self.unsaved.add(number := next(self._numbers))
        self._enqueue(number, encode(event), event)
        for reader in self._readers:
            reader.set()

    def oldest(self, limit: int) -> list[tuple[int, bytes]]:
        return list(islice(heapq.merge(*(queue.items() for queue in self._queues)), limit))

    def remove(self, number: int) -> None:
        for queue in self._queues:
            if number in queue:
                self._bytes -= len(queue.pop(number))
                self.unsaved ^= {number}

    def rows(self) -> dict[int, bytes]:
        return dict(self.oldest(len(self)))

    @contextmanager
    def waking(self, reader: asyncio.Event) -> Iterator[None]:
        self._readers.append(reader)
        try:
            yield
        finally:
            self._readers.remove(reader)

    def _enqueue(self, number: int, payload: bytes, event: Event) -> None:
        self._queues[importance(event)][number] = payload
        self._bytes += len(payload)
        while self._bytes > self.max_mb * 1e6:
            least = next(queue for queue in self._queues if queue)
            self.remove(next(iter(least)))
            self._drops["spool_full"] += 1


def importance(event: Event) -> int:
    """Danger, then other faults, then the end of a fault, then the rest."""
    if event["state"] == "danger":
        return 3
    if event["state"] not in _HARMLESS:
        return 2
    return int(event["previous"] not in _HARMLESS)


def encode(value: object) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
