"""A monitor's test result, and the MQTT message that tells of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import quote

SCHEMA = 1

# How bad each state is. Where monitors differ, the worst holds.
SEVERITY = {
    "sensor": {"unavailable": 0, "ok": 1, "suspect": 2, "faulty": 3},
    "part": {"unknown": 0, "safe": 1, "check": 2, "danger": 3},
    "wear": {"normal": 1, "drifted": 2},
    "vehicle": {"unknown": 0, "good": 1, "drivable": 2, "danger": 3},
    "bus": {
        "asleep": 0,
        "up": 1,
        "ok": 1,
        "error-passive": 2,
        "faulty": 2,
        "bus-off": 3,
        "down": 4,
    },
}
HEALTHY, ALARMING = 1, 2  # the severity of a good state, and the least of a bad one

_NOT_IN_A_LEVEL = re.compile("[%/+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")


class Outcome(Enum):
    PASSED = auto()
    PREFAILED = auto()  # The test fails, but not yet for long enough to confirm a fault.
    FAILED = auto()
    NOT_TESTED = auto()
    REASSIGNED = auto()  # The fault goes on, and is now put down to another sensor or part.


_OUTCOMES = {
    **dict.fromkeys(("ok", "safe", "cleared", "normal"), Outcome.PASSED),
    "suspect": Outcome.PREFAILED,
    **dict.fromkeys(("faulty", "check", "danger", "active", "drifted"), Outcome.FAILED),
}


@dataclass(frozen=True)
class TestResult:
    """The debounced result of one test on one subject. Its state gives its outcome."""

    __test__ = False  # Its name would make pytest collect it.

    time: float  # when it was confirmed, on the pipeline's clock
    kind: str  # sensor, part, vehicle, bus or dtc
    name: str
    state: str
    reason: str  # a sentence for a person
    suspects: tuple[str, ...] = ()  # signals, likeliest first
    evidence: Mapping[str, Any] = field(default_factory=dict)  # `onset` is on the pipeline's clock
    details: Mapping[str, Any] = field(default_factory=dict)  # more fields for the state topic
    # A routine change happens in every drive, so it makes no event unless it ends an alarm.
    routine: bool = False
    test: str = ""  # tells apart the tests that one monitor runs on one subject
    is_reassigned: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.is_reassigned:
            return Outcome.REASSIGNED
        return _OUTCOMES.get(self.state, Outcome.NOT_TESTED)


class Message(NamedTuple):
    topic: str  # below `vgatewayd/<vehicle>/`, with names escaped by `topic_level`
    payload: dict[str, Any]  # plain JSON types, with no NaN or infinity
    retain: bool = False


def topic_level(name: str) -> str:
    """A name as exactly one level of a topic: what MQTT would read as syntax is percent-encoded."""
    return _NOT_IN_A_LEVEL.sub(lambda match: quote(match[0], safe=""), name)


def topic_root(vehicle: str) -> str:
    return f"vgatewayd/{topic_level(vehicle)}"
