"""What the monitors keep from one drive to the next, as an ECU does in its non-volatile memory."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import safetensors.numpy

from vgatewayd.core.frames import Array

OWNER = (
    "owner/"  # The records under this prefix are written by the state folder, and only read here.
)
DISMISSED = 1.5  # times the size of a dismissed finding, which a new one must pass


class OwnerAction(NamedTuple):
    """Monitors work out its effect anew at each start, so deleting its record undoes it."""

    kind: Literal["dismiss", "repaired"]
    drive: int  # the number of the last drive before it
    part: str = ""  # that was repaired
    fault: Mapping[str, Any] = {}  # that was dismissed, as it was saved


class Store:
    """Records by key. It does no I/O: its changes leave with the pipeline's steps."""

    def __init__(self) -> None:
        self._records: dict[str, bytes] = {}
        self._changes: dict[str, bytes | None] = {}

    def load(self, records: Mapping[str, bytes]) -> None:
        self._records = dict(records)

    def take_changes(self) -> dict[str, bytes | None]:
        changes, self._changes = self._changes, {}
        return changes

    def keys(self, prefix: str) -> list[str]:
        return sorted(key for key in self._records if key.startswith(prefix))

    def get(self, key: str) -> Any:
        return json.loads(self._records.get(key, b"null"))

    def put(self, key: str, value: Any) -> None:
        self._write(key, json.dumps(value, separators=(",", ":")).encode())

    def get_arrays(self, key: str) -> dict[str, Array]:
        return safetensors.numpy.load(self._records[key])

    def put_arrays(self, key: str, arrays: Mapping[str, Array]) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        self._write(key, safetensors.numpy.save(contiguous))

    def delete(self, key: str) -> None:
        if self._records.pop(key, None) is not None:
            self._changes[key] = None

    def owner_actions(self) -> list[OwnerAction]:
        return [OwnerAction(**self.get(key)) for key in self.keys(OWNER)]

    def dismissed(self, monitor: str) -> list[Mapping[str, Any]]:
        faults = (action.fault for action in self.owner_actions() if action.kind == "dismiss")
        return [fault for fault in faults if fault["evidence"]["judge"] == monitor]

    def repaired_after(self, part: str | None) -> int:
        """The number of the last drive before a part's latest repair, or -1."""
        actions = self.owner_actions()
        return max((a.drive for a in actions if (a.kind, a.part) == ("repaired", part)), default=-1)

    def _write(self, key: str, value: bytes) -> None:
        if self._records.get(key) != value:
            self._records[key] = self._changes[key] = value
