"""The life of each problem: a sensor, part, trouble code or wear finding while it has a fault."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vgatewayd.diagnosis.events.faults import EventId, SavedFault

Event = dict[str, Any]

CLEARED = {"sensor": "unavailable", "part": "unknown", "dtc": "cleared", "wear": "normal"}
FAULTY = ("faulty", "check", "danger", "active", "drifted")
ID_LENGTH = 8


@dataclass
class Problem:
    id: str  # the start of the id of the event that told of it
    since: float
    first_drive: int
    last_drive: int
    faults: list[SavedFault] = field(default_factory=list)  # the last that stood, worst first
    until: float | None = None
    ended: str | None = None  # passed, reset, dismissed or repaired

    @property
    def worst(self) -> SavedFault:
        return self.faults[0]

    @property
    def subject(self) -> str:
        return subject_of(self.worst)


class OpenProblems:
    """Events open and close problems, since a fault may come and go within one step."""

    def __init__(self, saved: Iterable[Problem]) -> None:
        self.by_subject = {problem.subject: problem for problem in saved}
        self._ended: list[Problem] = []

    def follow(self, event: Event, drive: int) -> Problem | None:
        """Open, change or end the event's problem, and give it if there is one."""
        problem = self.by_subject.get(subject_of(event))
        if event["kind"] in CLEARED and event["state"] in FAULTY:
            problem = self._open(event, drive)
            problem.faults = [{"test": "", **event}]
        elif problem:
            self.end(problem.subject, event["time"], "passed", drive)
        return problem

    def match(self, standing: Iterable[SavedFault], time: float, drive: int) -> None:
        """Make the open problems those of the standing faults."""
        groups: dict[str, list[SavedFault]] = {}
        for fault in sorted(standing, key=lambda fault: fault["state"] != "danger"):
            groups.setdefault(subject_of(fault), []).append(fault)
        for subject in [subject for subject in self.by_subject if subject not in groups]:
            self.end(subject, time, "passed", drive)
        for faults in groups.values():
            self._open(faults[0], drive).faults = faults

    def end(self, subject: str, time: float, how: str, drive: int) -> None:
        problem = self.by_subject.pop(subject)
        problem.until, problem.ended, problem.last_drive = time, how, drive
        self._ended.append(problem)

    def take_ended(self) -> list[Problem]:
        ended, self._ended = self._ended, []
        return ended

    def _open(self, event: Event, drive: int) -> Problem:
        new = Problem(event["id"][:ID_LENGTH], event["time"], drive, drive)
        return self.by_subject.setdefault(subject_of(event), new)


def fault_key(fault: SavedFault) -> str:
    return str(EventId.of_saved(fault))


def subject_of(event: Mapping[str, Any]) -> str:
    """Two control units can hold the same trouble code."""
    sender = [event["evidence"].get(key) for key in ("bus", "source") if event["kind"] == "dtc"]
    return json.dumps([event["kind"], event["name"], *sender])
