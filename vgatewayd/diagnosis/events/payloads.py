"""The MQTT messages, as `docs/topics.md` describes them."""

import math
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np

from vgatewayd.core.verdicts import SCHEMA, Message, TestResult, topic_level

_STATE_FIELDS: dict[str, dict[str, Any]] = {
    "sensor": {},
    "part": {"score": None, "psm": None, "rps": None, "affects": [], "codes": []},
    "vehicle": {"score": None},
    "wear": {},
}
WEAR_FIELDS = ("size", "unit", "per_month", "onset", "limit", "limit_reached")


class Payloads:
    """Turns the pipeline's times into Unix seconds, and numbers the events."""

    def __init__(self, run: uuid.UUID) -> None:
        self.unix_offset = 0.0
        self.clock_synchronised: bool | None = None  # unknown for a log
        self._run, self._events, self._saves = run, 0, 0

    def message(self, topic: str, time: float, retain: bool = True, **fields: Any) -> Message:
        return Message(topic, plain({"schema": SCHEMA, "time": self.unix(time), **fields}), retain)

    def state(self, verdict: TestResult, since: float) -> Message | None:
        """The retained message of a sensor, a part or the vehicle."""
        if verdict.kind not in _STATE_FIELDS:
            return None
        level = "" if verdict.kind == "vehicle" else f"/{topic_level(verdict.name)}"
        fields: dict[str, Any] = {"state": verdict.state, "reason": verdict.reason}
        fields |= {"since": self.unix(since)}
        fields |= {"suspects": verdict.suspects} if verdict.kind != "sensor" else {}
        fields |= _STATE_FIELDS[verdict.kind] | dict(verdict.details)
        if verdict.kind == "wear":
            fields |= {name: verdict.evidence.get(name) for name in WEAR_FIELDS}
            fields["onset"] = fields["onset"] and self.unix(fields["onset"])
        return self.message(verdict.kind + level, verdict.time, **fields)

    def event(self, verdict: TestResult, previous: str | None) -> Message:
        self._events += 1
        fields = self._event_fields(verdict, f"{self._events}")
        return self.message("event", verdict.time, retain=False, previous=previous, **fields)

    def saved_fault(self, fault: TestResult) -> dict[str, Any]:
        self._saves += 1
        fields = self._event_fields(fault, f"saved {self._saves}")
        return self.message("fault", fault.time, test=fault.test, **fields).payload

    def _event_fields(self, verdict: TestResult, number: str) -> dict[str, Any]:
        serial = f"{number} {verdict.time} {verdict.kind} {verdict.name} {verdict.state}"
        evidence: dict[str, Any] = {"bus": None, "source": None, **verdict.evidence}
        return {
            "id": str(uuid.uuid5(self._run, serial)),
            "kind": verdict.kind,
            "name": verdict.name,
            "state": verdict.state,
            "reason": verdict.reason,
            "suspects": verdict.suspects,
            "evidence": evidence | {"onset": self.unix(evidence.get("onset", verdict.time))},
            "clock_synchronised": self.clock_synchronised,
        }

    def restored_fault(self, event: Mapping[str, Any]) -> TestResult:
        evidence = dict(event["evidence"])
        evidence["onset"] = (evidence.get("onset") or event["time"]) - self.unix_offset
        return TestResult(
            event["time"] - self.unix_offset,
            **{key: event[key] for key in ("kind", "name", "state", "reason")},
            suspects=tuple(event["suspects"]),
            evidence=evidence,
            test=event["test"],
        )

    def unix(self, time: float) -> float:
        return round(time + self.unix_offset, 6)


def plain(value: Any) -> Any:
    """A value in JSON's own types, with null for NaN and infinity."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value
