"""The folder of recorded drives, and how near they come to what `learn` needs.

Beside each log is a small note, so that nobody has to unzip it to know how long it is, or
which faults stood in it. Drives are numbered, since a Raspberry Pi's clock may put today before
yesterday.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from vgatewayd.config.record import Record
from vgatewayd.config.root import Config
from vgatewayd.core.files import open_private
from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.needs import MIN_HOURS
from vgatewayd.storage.exclusions import Exclusion, Timeline, describe, exclusions_of, seconds_lost
from vgatewayd.storage.fault_segments import FaultSegment, merged

SHORTEST_DRIVE_S = 60  # A bus also wakes for a moment when a door is opened.
FULL_SHARE = 0.7  # of the size cap: deleting the oldest drive takes a full folder down to 0.75

_LOG_NAME = re.compile(r"drive-([0-9]+)-.*\.log\.gz")


class Note(BaseModel):
    version: Literal[1, 2] = 2
    seconds: float = 0.0  # with traffic
    start: float = 0.0  # the times of its first and last frames, in the log's own time
    end: float = 0.0
    faults: list[FaultSegment] = []  # as the daemon saw them
    # Version 1 has no times, and says only that a part was in danger at some point.
    danger: bool = Field(default=False, exclude=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def extend(self, times: Array, faults: Iterable[FaultSegment], unix_offset: float) -> None:
        """Note more frames, and the faults that stood among them. Times are the pipeline's."""
        self.start = self.start or float(times[0]) + unix_offset
        self.end = float(times[-1]) + unix_offset
        shifted = (fault.shifted(unix_offset) for fault in faults)
        during = (fault for fault in shifted if fault.end > self.start and fault.start <= self.end)
        self.faults = merged([*self.faults, *during])

    def faults_between(self, start: float, end: float) -> list[FaultSegment]:
        reason = "A part was in danger at some time in this drive."
        return [FaultSegment(start, end, "part", "vehicle", reason)] if self.danger else self.faults

    def write(self, path: Path) -> None:
        draft = path.with_name(".note")
        with open(draft, "w", opener=open_private) as file:
            file.write(self.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@dataclass
class RecordedDrive:
    number: int
    log: Path
    size: int
    note: Note
    exclusions: list[Exclusion] = field(default_factory=list)

    @property
    def note_path(self) -> Path:
        return _note_path(self.log)

    @property
    def is_long_enough(self) -> bool:
        return self.note.seconds >= SHORTEST_DRIVE_S

    @property
    def healthy_seconds(self) -> float:
        if self.note.danger or not self.is_long_enough:
            return 0.0
        return max(self.note.seconds - seconds_lost(self.exclusions), 0.0)

    @property
    def teaches(self) -> bool:
        return self.healthy_seconds > 0

    def describe(self) -> Iterator[str]:
        """A line for the drive, and one for each segment that learning leaves out."""
        why_not = "a part was in danger" if self.note.danger else "a fault stood throughout"
        why_not = why_not if self.is_long_enough else "too short"
        remark = "" if self.teaches else f"  (not for learning: {why_not})"
        yield f"{self.log}  {self.note.seconds / 60:6.1f} min{remark}"
        yield from (f"left out: {line}" for line in describe(self.exclusions, self.note.start))


class Recordings:
    def __init__(self, config: Config) -> None:
        self.settings = config.record or Record()
        self.folder = self.settings.folder or config.state_dir / "drives"
        self.max_bytes = int(self.settings.max_mb * 1e6)
        self._model = config.model
        self._learned_early = self.folder / "learned-early"  # an empty file, as a mark
        self.drives: list[RecordedDrive] = []

    def scan(self) -> Self:
        self.drives = sorted(self._found(), key=lambda drive: drive.number)
        usable = [drive for drive in self.drives if drive.is_long_enough]
        timelines = [Timeline(d.note.start, d.note.end, d.note.faults) for d in usable]
        for drive, exclusions in zip(usable, exclusions_of(timelines), strict=True):
            drive.exclusions = exclusions
        return self

    def _found(self) -> Iterator[RecordedDrive]:
        for log in self.folder.iterdir() if self.folder.exists() else ():
            if match := _LOG_NAME.fullmatch(log.name):
                yield RecordedDrive(int(match[1]), log, log.stat().st_size, note_of(log))

    @property
    def size(self) -> int:
        return sum(drive.size for drive in self.drives)

    @property
    def hours(self) -> float:
        return sum(drive.healthy_seconds for drive in self.drives) / 3600

    @property
    def hours_needed(self) -> float:
        """How much more driving it takes. A full folder will never hold more than it does."""
        is_full = self.size >= FULL_SHARE * self.max_bytes
        goal = self.settings.learn_after_hours
        return max((min(goal, MIN_HOURS) if is_full else goal) - self.hours, 0.0)

    @property
    def has_model(self) -> bool:
        return bool(self._model and self._model.exists())

    @property
    def awaits_model(self) -> bool:
        """Whether the first model is still to be learned."""
        return not self.has_model or self._learned_early.exists()

    def mark_learned(self) -> None:
        """A model that was asked for before its time is replaced when that comes."""
        self._learned_early.unlink(missing_ok=True)
        if self.hours_needed:
            self._learned_early.touch()

    def progress(self) -> str:
        count = sum(drive.teaches for drive in self.drives)
        recorded = (
            f"{self.hours:.2f} h recorded in {count} drive{'s' * (count != 1)}"
            f" ({self.size / 1e6:.1f} of {self.settings.max_mb:g} MB)"
        )
        if not self.awaits_model:
            return f"{recorded}; the model is learned"
        if self.hours_needed:
            return f"{recorded}; {max(self.hours_needed, 0.01):.2f} h more are needed to learn"
        return f"{recorded}; that is enough to learn"


def note_of(log: Path) -> Note:
    """An empty note for a log that the daemon did not record."""
    return Note.read(_note_path(log)) if _LOG_NAME.fullmatch(log.name) else Note()


def _note_path(log: Path) -> Path:
    return log.with_name(log.name.removesuffix(".log.gz") + ".json")
