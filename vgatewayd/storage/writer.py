"""The one writer of a vehicle's state.

The state lives in memory, and a thread commits it soon after each change. So a slow, full or
damaged disk delays nothing, and the file catches up when the disk recovers.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import structlog

from vgatewayd.core.errors import InputError
from vgatewayd.core.files import make_private
from vgatewayd.storage.actions import Action, applied_requests, apply_requests, read_requests
from vgatewayd.storage.database import Changes, Rows
from vgatewayd.storage.folder import StateFiles
from vgatewayd.storage.migration import remove_old_spool
from vgatewayd.storage.reader import StateReader
from vgatewayd.storage.spool import encode
from vgatewayd.storage.state import new_event

if TYPE_CHECKING:
    from vgatewayd.diagnosis.model.file import Model
    from vgatewayd.pipeline.step import Step

GATHER_S = 0.1  # An event that the broker acknowledges this soon causes no write.
POLL_S = 2.0  # Acknowledged events leave the disk, and requests are looked for, this often.
RETRY_S = 10.0
MODEL_SIGNALS = "model_signals"  # the key of a record
MODEL_RECORDS = ("model/", "trend/")  # The records under these prefixes are about its signals.

log = structlog.get_logger()


class Commit(NamedTuple):
    current: Rows
    history: Changes
    requests: list[str]  # the files of those that it holds
    model: bytes | None  # to be copied


class StateWriter:
    def __init__(
        self,
        files: StateFiles,
        drops: Counter[str],
        spool_mb: float | None,
        tables: tuple[str, ...] = (),
    ) -> None:
        self.on_request: Callable[[], object] = lambda: None
        self._files, self._drops = files, drops
        self._lock: int | None = None
        try:
            self._lock = files.lock()
        except OSError as error:
            log.error(
                "the state folder cannot be used", folder=str(files.folder), cause=error.strerror
            )
        with suppress(OSError):
            make_private(*files.folder.glob("*.sqlite*"))
        self.opened = StateReader(files, tables, drops, spool_mb)
        self.state, self._database = self.opened.state, self.opened.database
        self._has_old_spool = self.opened.is_old
        self._thread = ThreadPoolExecutor(1, "state")
        self._news = asyncio.Event()
        self._requests: dict[str, Action] = {}
        self._model: Model | None = None
        self._new_model: bytes | None = None
        self._is_failing = False
        if self.opened.trouble:
            self._report_damage(
                self.opened.trouble, "Events, faults and history in it may be lost."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        try:
            self.commit_all()
        except OSError as error:
            log.error(
                "the state cannot be saved", cause=str(error), lost_events=len(self.state.spool)
            )
        finally:
            if self._lock is not None:
                os.close(self._lock)

    def take(self, step: "Step") -> None:
        self.state.take(step)
        if self.state.needs_commit:
            self._news.set()

    def apply_requests(self) -> None:
        """Call this between two pipelines, or the old one could bring a cleared fault back."""
        apply_requests(self.state, self._requests)
        self._news.set()

    def keep_model(self, model: "Model | None") -> None:
        """Have the next commit copy it, so that a copy of the folder holds all that is learned."""
        if model is self._model or not (model and model.path):
            return
        self._model, signals = model, encode(sorted(model.signals))
        if self.state.records.get(MODEL_SIGNALS, signals) != signals:
            self.state.drop_records(MODEL_RECORDS)
        self.state.put_record(MODEL_SIGNALS, signals)
        with suppress(FileNotFoundError):
            self._new_model = model.path.read_bytes()

    def commit(self) -> None:
        """Commit what needs it, and wait for the disk. Raises OSError if that fails."""
        while self.state.needs_commit:
            commit = self._begin()
            try:
                self._end(commit, self._write(commit))
            except OSError:
                self.state.put_back(commit.history)
                raise

    def commit_all(self) -> None:
        """Also commit what would wait for the next checkpoint."""
        self.state.release_records()
        self.state.has_changed |= any(self.state.unsaved_history.values())
        self.commit()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_S):
                    await self._news.wait()
                await asyncio.sleep(GATHER_S)
            known, self._requests = (
                self._requests,
                await self._in_thread(read_requests, self._files),
            )
            if self._requests.keys() - known.keys() - set(applied_requests(self.state)):
                self.on_request()
            self._news.clear()
            if self.state.needs_commit and not await self._commit_in_thread():
                await asyncio.sleep(RETRY_S)

    async def _commit_in_thread(self) -> bool:
        commit = self._begin()
        try:
            trouble = await self._in_thread(self._write, commit)
        except asyncio.CancelledError:
            self.state.put_back(commit.history)
            raise
        except OSError as error:
            self.state.put_back(commit.history)
            if not self._is_failing:
                self._is_failing = True
                reason = (
                    f"Events and history cannot be saved ({error}), so a power cut would lose them."
                )
                self._report("failing", "ok", reason)
            return False
        self._end(commit, trouble)
        return True

    def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def _begin(self) -> Commit:
        return Commit(*self.state.take_unsaved(), applied_requests(self.state), self._new_model)

    def _write(self, commit: Commit) -> str | None:
        """Each file that the database makes needless goes only after the commit."""
        if self._lock is None:
            try:
                self._lock = self._files.lock()
            except InputError as error:
                raise OSError(str(error)) from error
        trouble = self._database.commit(commit.current, commit.history)
        if commit.model:
            self._files.replace_model(commit.model)
        if self._has_old_spool:
            remove_old_spool(self._files.old_spool, is_damaged=bool(self.opened.trouble))
            self._has_old_spool = False
        for name in commit.requests:
            (self._files.folder / name).unlink(missing_ok=True)
        return trouble

    def _end(self, commit: Commit, trouble: str | None) -> None:
        if commit.model is self._new_model:
            self._new_model = None
        if self._database.dropped:
            self._drops["history_full"] += self._database.dropped
            self._database.dropped = 0
        if trouble:
            self._report_damage(trouble, "No event or fault was lost, but history may be.")
        if self._is_failing:
            self._is_failing = False
            self._report("ok", "failing", "Events and history are being saved again.")

    def _report_damage(self, trouble: str, loss: str) -> None:
        damaged = self._files.old_spool if self._has_old_spool else self._files.database
        reason = (
            f"The database could not be used ({trouble}), and is kept as {damaged.name}.damaged-*."
        )
        self._report("damaged", "ok", f"{reason} {loss}")

    def _report(self, state: str, previous: str, reason: str) -> None:
        report = log.info if state == "ok" else log.error
        report(f"spool {state}", file=str(self._files.database), reason=reason)
        self.state.add_event(new_event("spool", "spool", state, previous, reason))
        self.state.has_changed = True
