"""The events that the broker has yet to acknowledge, and what must outlast a restart.

Both live in memory, within a cap, and a thread commits them together soon after each event. So a
slow, full or damaged disk delays nothing, and the file catches up when the disk recovers.
"""

import asyncio
import fcntl
import heapq
import json
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Self

import structlog

from vgatewayd.config.mqtt import DEFAULT_SPOOL_MB
from vgatewayd.core.clock import clock_synchronised
from vgatewayd.core.errors import InputError
from vgatewayd.core.verdicts import SCHEMA
from vgatewayd.diagnosis.events.faults import EventId, SavedFault
from vgatewayd.pipeline.step import Step
from vgatewayd.storage.spool_faults import (
    CLEARED,
    IMPORTANCES,
    Event,
    importance,
    read_fault,
    requested_resets,
    reset_request,
    worst_of_each,
)
from vgatewayd.storage.spool_file import Rows, SpoolFile, spool_path

GATHER_S = 0.1  # What the broker acknowledges this soon need never be written.
TIDY_S = 2.0  # how often to forget acknowledged events on disk, and to look for a reset
RETRY_S = 10.0
MAX_FAULTS = 10_000

log = structlog.get_logger()


class Spool:
    def __init__(
        self, state_dir: Path, vehicle: str, drops: Counter[str], max_mb: float = DEFAULT_SPOOL_MB
    ) -> None:
        self.max_mb = max_mb
        self.on_reset: Callable[[], object] = lambda: None
        self._drops = drops
        self._file = SpoolFile(spool_path(state_dir, vehicle))
        self._lock = _lock(self._file.path)
        self._writer = ThreadPoolExecutor(1, "spool")
        self._queues: list[dict[int, bytes]] = [{} for _ in range(IMPORTANCES)]
        self._faults: dict[str, tuple[int, bytes]] = {}
        self._remembered: dict[int, bytes] = {}  # one row at most
        self._bytes = 0
        self._news = asyncio.Event()
        self._readers = [self._news]
        self._unsaved = self._failing = False
        self._load()

    def __len__(self) -> int:
        return sum(map(len, self._queues))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()
        try:
            if self._unsaved:
                self._file.write(self._rows())
        except OSError as error:
            log.error("the spool cannot be saved", cause=str(error), lost_events=len(self))
        finally:
            if self._lock is not None:
                os.close(self._lock)

    def take(self, step: Step) -> None:
        for key, fault in step.faults.items():
            self._faults.pop(key, None)
            if fault and len(self._faults) < MAX_FAULTS:
                self._faults[key] = next(self._numbers), _encode(fault)
            elif fault:
                self._drops["standing_faults"] += 1
        if step.remembered is not None:
            self._remembered = {next(self._numbers): _encode(step.remembered)}
        if step.faults or step.remembered is not None:
            self._unsaved = True
            self._news.set()
        for message in step.messages:
            if message.topic == "event":
                self.add(message.payload)

    def add(self, event: Event) -> None:
        number, payload = next(self._numbers), _encode(event)
        self._enqueue(number, payload, event)
        self._unsaved = True
        for reader in self._readers:
            reader.set()

    def oldest(self, limit: int) -> list[tuple[int, bytes]]:
        return list(islice(heapq.merge(*(queue.items() for queue in self._queues)), limit))

    def remove(self, number: int) -> None:
        for queue in self._queues:
            self._bytes -= len(queue.pop(number, b""))
        self._unsaved = True

    def standing_faults(self) -> list[SavedFault]:
        return [read_fault(payload) for _, payload in self._faults.values()]

    def remembered(self) -> dict[str, Any]:
        return next(map(json.loads, self._remembered.values()), {})

    @contextmanager
    def waking(self, reader: asyncio.Event) -> Iterator[None]:
        self._readers.append(reader)
        try:
            yield
        finally:
            self._readers.remove(reader)

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(TIDY_S):
                    await self._news.wait()
                await asyncio.sleep(GATHER_S)
            requests = await self._in_thread(requested_resets, self._file.path)
            if self._reset(requests):
                self.on_reset()
            self._news.clear()
            if self._unsaved and not await self._save():
                await asyncio.sleep(RETRY_S)
                continue
            for request in requests:
                with suppress(OSError):
                    await self._in_thread(request.unlink)

    def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._writer, work, *arguments)

    def _load(self) -> None:
        rows, trouble = self._file.read()
        self._numbers = count(max(chain([0], *rows.values())) + 1)
        self._remembered = rows["remembered"]
        for number, payload in sorted(rows["event"].items()):
            self._enqueue(number, payload, json.loads(payload))
        for number, payload in sorted(rows["fault"].items()):
            self._faults[str(EventId.of_saved(read_fault(payload)))] = number, payload
        if trouble:
            self._report_damage(trouble, "Events in it may be lost.")
        self._reset(requested_resets(self._file.path))

    def _enqueue(self, number: int, payload: bytes, event: Event) -> None:
        self._queues[importance(event)][number] = payload
        self._bytes += len(payload)
        while self._bytes > self.max_mb * 1e6:
            least = next(queue for queue in self._queues if queue)
            self.remove(next(iter(least)))
            self._drops["spool_full"] += 1

    def _rows(self) -> Rows:
        events: dict[int, bytes] = {}
        for queue in self._queues:
            events |= queue
        faults = dict(self._faults.values())
        return {"event": events, "fault": faults, "remembered": self._remembered}

    async def _save(self) -> bool:
        self._unsaved = False
        try:
            trouble = await self._in_thread(self._file.write, self._rows())
        except asyncio.CancelledError:
            self._unsaved = True
            raise
        except OSError as error:
            self._unsaved = True
            if not self._failing:
                self._failing = True
                reason = f"Events cannot be saved ({error}), so a power cut would lose them."
                self._report("failing", "ok", reason)
            return False
        if trouble:
            self._report_damage(trouble, "No event was lost.")
        if self._failing:
            self._failing = False
            self._report("ok", "failing", "Events are being saved again.")
        return True

    def _reset(self, requests: set[Path]) -> bool:
        faults = self.standing_faults() if requests else []
        cleared = [f for f in faults if reset_request(self._file.path, f) in requests]
        for fault in cleared:
            del self._faults[str(EventId.of_saved(fault))]
        for fault in worst_of_each(cleared):
            kind, name = fault["kind"], fault["name"]
            log.info("fault reset", kind=kind, name=name)
            where = {key: fault["evidence"].get(key) for key in ("bus", "source")}
            self.add(_event(kind, name, CLEARED[kind], fault["state"], "It was reset.", where))
        return bool(cleared)

    def _report_damage(self, trouble: str, loss: str) -> None:
        kept = f"{self._file.path.name}.damaged-*"
        reason = f"The spool could not be used ({trouble}), and is kept as {kept}. {loss}"
        self._report("damaged", "ok", reason)

    def _report(self, state: str, previous: str, reason: str) -> None:
        report = log.info if state == "ok" else log.error
        report(f"spool {state}", file=str(self._file.path), reason=reason)
        self.add(_event("spool", "spool", state, previous, reason, {}))


def _encode(record: dict[str, Any]) -> bytes:
    return json.dumps(record, allow_nan=False, separators=(",", ":")).encode()


def _event(kind: str, name: str, state: str, previous: str, reason: str, where: Event) -> Event:
    now = round(time.time(), 3)
    return {
        "schema": SCHEMA,
        "time": now,
        "id": str(uuid.uuid4()),
        "kind": kind,
        "name": name,
        "state": state,
        "previous": previous,
        "reason": reason,
        "suspects": [],
        "evidence": {"onset": now, "bus": None, "source": None} | where,
        "clock_synchronised": clock_synchronised(),
    }


def _lock(spool: Path) -> int | None:
    try:
        spool.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(spool.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o644)
    except OSError as error:
        log.error("the state folder cannot be used", folder=str(spool.parent), cause=error.strerror)
        return None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"{spool}: another vgatewayd is using it; stop that one, or set another state_dir"
        ) from None
    return descriptor
