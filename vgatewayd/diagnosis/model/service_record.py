"""What the model has learned in service, which needs no training: it goes on calibrating.

A drive's record is open until the next drive begins. It is then learned from, but for the signals
on which a fault stood.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vgatewayd.diagnosis.model.learned import FALSE_ALARMS_AN_HOUR
from vgatewayd.diagnosis.monitor import DriveCycle
from vgatewayd.diagnosis.store import DISMISSED, Store

PENDING_DRIVES = 2  # for which weak evidence waits to be confirmed
_DISMISSED_SCORE = 2.0  # by which a dismissal raises the threshold of a stuck or erratic signal
_REMEMBERED_HOURS = 100.0
_KEY = "model/service"


class ServiceRecord:
    """Arrays are [tested signal]. Readings are in each signal's own unit."""

    def __init__(
        self, store: Store, names: Sequence[str], parts: Sequence[str], model: str
    ) -> None:
        """`parts` is each signal's. Scores are kept only for as long as `model` is the same."""
        self._store, self._names, self._model = store, list(names), model
        saved = store.get(_KEY) or {"hours": 0.0, "signals": {}, "open": None, "model": model}
        self._hours, self._open = saved["hours"], saved["open"]
        self._signals: dict[str, dict[str, Any]] = saved["signals"]
        for name, part in zip(names, parts, strict=True):
            own = self._signals.setdefault(name, {"peaks": [], "range": None})
            since = store.repaired_after(part) if saved["model"] == model else np.inf
            own["peaks"] = [peak for peak in own["peaks"] if peak["drive"] > since]
        self._drive = DriveCycle(0, 0.0, 0.0, 0.0)
        self._begin()

    def follow(self, drive: DriveCycle) -> bool:
        """Says whether a drive has begun, and so whether anything here has changed."""
        is_new, self._drive = drive.number != self._drive.number, drive
        if is_new:
            if self._open and self._open["drive"] < drive.number:
                self._learn(self._open)
                self._open = None
            self._begin()
        return is_new

    def note_unfamiliar(self, i: int, value: float) -> None:
        low, high = self.new_range[:, i]
        self.new_range[:, i] = np.fmin(low, value), np.fmax(high, value)

    def save(self) -> None:
        if self._drive.number:
            passed = np.flatnonzero(~self.was_faulty)
            self._open = {
                "drive": self._drive.number,
                "hours": self._drive.driving_s / 3600,
                "peaks": {
                    self._names[i]: float(self.peaks[i]) for i in passed if self.peaks[i] >= 0
                },
                "ranges": {
                    self._names[i]: self.new_range[:, i].tolist()
                    for i in passed
                    if np.isfinite(self.new_range[0, i])
                },
            }
            kept = {
                name: own for name, own in self._signals.items() if own["peaks"] or own["range"]
            }
            record = {"model": self._model, "hours": self._hours, "open": self._open}
            self._store.put(_KEY, record | {"signals": kept})

    def _learn(self, drive: dict[str, Any]) -> None:
        self._hours += drive["hours"]
        for name, own in self._signals.items():
            own["peaks"] = [p for p in own["peaks"] if self._hours - p["at"] < _REMEMBERED_HOURS]
            if name in drive["peaks"]:
                peak = {"drive": drive["drive"], "at": self._hours, "excess": drive["peaks"][name]}
                own["peaks"].append(peak)
            if seen := drive["ranges"].get(name):
                known = own["range"] or seen
                own["range"] = [min(known[0], seen[0]), max(known[1], seen[1])]

    def _begin(self) -> None:
        count, own = len(self._names), [self._signals[name] for name in self._names]
        self.peaks = np.full(count, -np.inf)  # of this drive, above the model's own threshold
        self.new_range = np.full((2, count), np.nan)  # of this drive's unfamiliar readings
        self.was_faulty = np.zeros(count, bool)
        self.range = np.array([one["range"] or [np.nan] * 2 for one in own]).reshape(count, 2).T
        first_pending = self._drive.number - PENDING_DRIVES
        self.is_pending = np.array(
            [any(p["drive"] >= first_pending for p in o["peaks"]) for o in own]
        )
        allowed = max(int(FALSE_ALARMS_AN_HOUR * min(self._hours, _REMEMBERED_HOURS) / count), 1)
        self.rise = np.array([_passed_by(allowed, one["peaks"]) for one in own], np.float32)
        self.dismissed = np.zeros((2, count))  # the greatest errors, below and above
        for fault in self._store.dismissed("model"):
            self._dismiss(fault)

    def _dismiss(self, fault: Any) -> None:
        evidence = fault["evidence"]
        for rank, name in enumerate(name for name in fault["suspects"] if name in self._names):
            i = self._names.index(name)
            is_offset = evidence.get("failure_mode") not in ("stuck", "erratic")
            if rank == 0 and is_offset and evidence.get("expected"):
                error = DISMISSED * (evidence["value"] - np.mean(evidence["expected"]))
                self.dismissed[:, i] = (
                    min(self.dismissed[0, i], error),
                    max(self.dismissed[1, i], error),
                )
            else:
                self.rise[i] += _DISMISSED_SCORE


def _passed_by(allowed: int, peaks: Sequence[dict[str, Any]]) -> float:
    """The least rise of a threshold that only so many healthy peaks would have passed."""
    excesses = sorted((peak["excess"] for peak in peaks), reverse=True)
    return float(excesses[allowed]) if len(excesses) > allowed else 0.0
