"""Opens a vehicle's state, and commits it to the state folder."""

import json
import os
from collections import Counter
from typing import TYPE_CHECKING, Any

import structlog

from vgatewayd.storage.database import Database
from vgatewayd.storage.folder import StateFiles
from vgatewayd.storage.state import State

if TYPE_CHECKING:
    from vgatewayd.diagnosis.model.file import Model

log = structlog.get_logger()


class StateWriter:
    def __init__(
        self, files: StateFiles, drops: Counter[str], spool_mb: float | None, lock: int
    ) -> None:
        self._files, self._lock, self._database = files, lock, Database(files.database)
        rows, trouble = self._database.load()
        self.state = State(rows, drops, spool_mb)
        if trouble:
            log.error("the database is damaged", file=str(files.database), cause=trouble)

    def close(self) -> None:
        os.close(self._lock)

    def history(self, table: str) -> dict[Any, Any]:
        rows, _ = self._database.read([table])
        return {key: json.loads(value) for key, value in rows[table].items()}

    def commit(self) -> None:
        self.state.release_records()
        self._database.commit(*self.state.take_unsaved())

    def keep_model(self, model: "Model | None") -> None:
        if not (model and model.path):
            return
        from vgatewayd.storage import model_copy

        if model_copy.is_copy(self._files.model, model):
            return
        if model_copy.has_other_signals(self._files.model, model):
            for key in [key for key in self.state.records if key.startswith(model_copy.LEARNED)]:
                self.state.put_record(key, None)
        self.commit()
        model_copy.replace_copy(self._files.model, model.path)
