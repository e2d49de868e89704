"""The segments of a drive in which a fault stood, as the pipeline's messages tell them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import unquote

from vgatewayd.pipeline.step import Step

MERGE_S = 60.0  # A fault that comes back within this time is one intermittent fault.

_FAULTY = ("faulty", "check", "danger", "drifted")


@dataclass(frozen=True)
class FaultSegment:
    start: float  # the fault's onset
    end: float
    kind: Literal["sensor", "part", "anomaly", "label"]  # An anomaly is found in training.
    name: str  # of a signal for a sensor or an anomaly, and else of a part
    reason: str
    is_limit: bool = False  # A safety limit was passed, or a red lamp was lit.

    def shifted(self, offset: float) -> "FaultSegment":
        return replace(self, start=self.start + offset, end=self.end + offset)


def merged(segments: Iterable[FaultSegment]) -> list[FaultSegment]:
    """In time order, with those of one subject joined where they nearly touch."""
    joined: list[FaultSegment] = []
    latest: dict[tuple[str, str, bool], int] = {}
    for segment in sorted(segments, key=lambda segment: (segment.start, segment.name)):
        key = segment.kind, segment.name, segment.is_limit
        if key in latest and segment.start <= (earlier := joined[latest[key]]).end + MERGE_S:
            joined[latest[key]] = replace(earlier, end=max(earlier.end, segment.end))
        else:
            latest[key] = len(joined)
            joined.append(segment)
    return joined


class FaultTracker:
    """Collects the fault segments of a drive, with times on the pipeline's clock.

    It follows the retained topics, since a fault that stands from an earlier drive makes no event.
    """

    def __init__(self) -> None:
        self._standing: dict[str, tuple[str, FaultSegment]] = {}  # each topic's state and segment
        self._ended: list[FaultSegment] = []
        self._now = 0.0

    def follow(self, step: Step) -> None:
        self._now = step.now
        evidence_of: dict[tuple[str, str], dict[str, Any]] = {}
        for topic, payload, _ in step.messages:
            if topic == "event":
                evidence_of[payload["kind"], payload["name"]] = payload["evidence"]
            elif topic.startswith(("sensor/", "part/", "wear/")):
                kind, level = topic.split("/", 1)
                evidence = evidence_of.pop((kind, unquote(level)), {})
                self._change(topic, payload, evidence, step.unix_offset)

    def take(self) -> list[FaultSegment]:
        """Those that have ended since the last call, and those that stand, as far as they go."""
        ended, self._ended = self._ended, []
        return ended + [replace(segment, end=self._now) for _, segment in self._standing.values()]

    def _change(
        self, topic: str, payload: dict[str, Any], evidence: dict[str, Any], unix_offset: float
    ) -> None:
        state, time = payload["state"], payload["time"] - unix_offset
        if topic in self._standing:
            if self._standing[topic][0] == state:
                return
            self._ended.append(replace(self._standing.pop(topic)[1], end=time))
        if state in _FAULTY:
            kind, level = topic.split("/", 1)
            segment = FaultSegment(
                (evidence.get("onset") or payload["time"]) - unix_offset,
                time,
                "sensor" if kind == "sensor" else "part",
                unquote(level),
                payload["reason"],
                is_limit=state == "danger" and evidence.get("judge") in ("limits", "codes"),
            )
            self._standing[topic] = state, segment
