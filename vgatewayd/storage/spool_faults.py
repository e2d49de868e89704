"""How saved faults are read, how much each event matters, and how a reset is asked for.

A reset is an empty file beside the spool, named after the fault's id. So it works the same
whether the daemon runs or not, survives a power cut, and never clears a later fault.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vgatewayd.core.errors import InputError
from vgatewayd.diagnosis.events.faults import EventId, SavedFault
from vgatewayd.storage.spool_file import read_rows, spool_path

Event = dict[str, Any]

CLEARED = {"sensor": "unavailable", "part": "unknown", "dtc": "cleared", "wear": "normal"}
IMPORTANCES = 4

_HEALTHY = {"ok", "safe", "good", "up", "cleared", "normal"}
_HARMLESS = _HEALTHY | {None, "asleep", "unavailable", "unknown", "suspect"}


def read_fault(payload: bytes) -> SavedFault:
    """Format 1 saved a fault's last event, which names neither its test nor a code's monitor."""
    fault = json.loads(payload)
    if "test" not in fault:
        monitor = fault["evidence"].setdefault("judge", "codes")
        has_named_tests = monitor in ("model", "limits")
        fault["test"] = " ".join([fault["name"], *fault["suspects"][:1]]) * has_named_tests
    return fault


def worst_of_each(faults: Sequence[SavedFault]) -> list[SavedFault]:
    """One fault for each sensor, part, and control unit's code, however many tests it failed."""
    worst: dict[tuple[str, ...], SavedFault] = {}
    for fault in faults:
        _, kind, name, test = EventId.of_saved(fault)
        subject = kind, name, test if kind == "dtc" else ""
        if subject not in worst or fault["state"] == "danger":
            worst[subject] = fault
    return list(worst.values())


def importance(event: Event) -> int:
    """Danger, then other faults, then the end of a fault, then the rest."""
    if event["state"] == "danger":
        return 3
    if event["state"] not in _HARMLESS:
        return 2
    return int(event["previous"] not in _HARMLESS)


def reset_request(spool: Path, fault: Event) -> Path:
    return spool.with_suffix(f".reset-{hashlib.sha256(fault['id'].encode()).hexdigest()[:16]}")


def requested_resets(spool: Path) -> set[Path]:
    try:
        return {path for path in spool.parent.glob("*.reset-*") if path.stem == spool.stem}
    except OSError:
        return set()


def request_reset(state_dir: Path, vehicle: str, names: Sequence[str]) -> list[Event]:
    """Ask for the standing faults of these names, or for all, to be cleared. Returns them."""
    spool = spool_path(state_dir, vehicle)
    rows, trouble = read_rows(spool)
    if trouble and not rows["fault"]:
        raise InputError(f"{spool}: cannot be read ({trouble}); run this as root, or as its owner")
    faults = list(map(read_fault, rows["fault"].values()))
    faults = [fault for fault in faults if not reset_request(spool, fault).exists()]
    standing = sorted({fault["name"] for fault in faults})
    for name in names:
        if name not in standing:
            others = f"those that have are {', '.join(standing)}" if standing else "nothing has"
            raise InputError(f'{spool}: "{name}" has no confirmed fault; {others}')
    faults = [fault for fault in faults if not names or fault["name"] in names]
    try:
        for fault in faults:
            reset_request(spool, fault).touch()
        if faults:
            folder = os.open(state_dir, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    except OSError as error:
        raise InputError(
            f"{state_dir}: {error.strerror}; run this as root, or as its owner"
        ) from error
    return worst_of_each(faults)
