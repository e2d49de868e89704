"""Learns the gateway's model from its recorded drives, and again as more of them come.

A new model replaces the running one only if it does no worse on drives that neither has seen.
It keeps the first model's wear reference, so that slow wear is never learned as health.
"""

import fcntl
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from vgatewayd.core.errors import InputError
from vgatewayd.core.files import open_private
from vgatewayd.diagnosis.model.file import Model, load_model
from vgatewayd.diagnosis.model.learned import Learned
from vgatewayd.diagnosis.model.needs import MIN_HOURS
from vgatewayd.learning.evaluation.trials import Evaluation, evaluate
from vgatewayd.learning.learn import TrainingResult, learn
from vgatewayd.learning.progress import Stages, silent
from vgatewayd.learning.sibling import ENOUGH_HOURS
from vgatewayd.signals.vehicle import Vehicle
from vgatewayd.storage.fault_segments import FaultSegment
from vgatewayd.storage.recordings import FULL_SHARE, RecordedDrive, Recordings

CASES = 300  # faults that are injected to compare two models
_KEPT_BACK = 3  # One in this many of the new drives is kept for the comparison.
_MOST_HOURS = 50.0  # This bounds the memory and the time that learning takes.


class LastLearning(BaseModel):
    drive: int | None = None  # the number of the newest drive at that time
    labelled: dict[str, list[FaultSegment]] = {}  # the owner's labelled faults, by log name


class Comparison(NamedTuple):
    running: Evaluation
    new: Evaluation

    @property
    def is_no_worse(self) -> bool:
        (alarms, found, named), (new_alarms, new_found, new_named) = map(_counts, self)
        return (
            bool(self.new.trials)
            and new_alarms <= alarms
            and new_found >= found
            and new_named >= named
        )

    def describe(self) -> str:
        (alarms, found, named), (new_alarms, new_found, new_named) = map(_counts, self)
        verdict = "The new model is taken" if self.is_no_worse else "The running model stays"
        return (
            f"{verdict}. On {self.running.hours:.1f} h of drives that were kept back, the new one "
            f"raised {new_alarms} false alarms, and of {len(self.new.trials)} injected faults "
            f"found {new_found} and named {new_named}; the running one {alarms}, {found} and "
            f"{named}."
        )


def _counts(evaluation: Evaluation) -> tuple[int, int, int]:
    found = sum(trial.delay_s is not None for trial in evaluation.trials)
    return len(evaluation.false_alarms), found, sum(t.is_named for t in evaluation.trials)


class RecordedLearning:
    def __init__(self, recordings: Recordings) -> None:
        self._recordings, self._path = recordings, recordings.folder / "learned.json"
        self._drives = [drive for drive in recordings.drives if drive.is_long_enough]
        try:
            self._last = LastLearning.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            self._last = LastLearning()
        except ValidationError as error:
            raise InputError(f"{self._path}: is damaged; delete it") from error

    @property
    def sibling(self) -> Path | None:
        """The model to start from, for as long as the drives are too few for the first own one."""
        recordings = self._recordings
        is_early = recordings.awaits_model and recordings.hours_needed
        return recordings.settings.sibling if is_early else None

    @property
    def hours_needed(self) -> float:
        """How much more healthy driving it takes until the next model is learned."""
        recordings, goal = self._recordings, self._recordings.settings.learn_after_hours
        if self.sibling and not recordings.has_model:
            return min(max(ENOUGH_HOURS - recordings.hours, 0.0), recordings.hours_needed)
        if recordings.awaits_model:
            return recordings.hours_needed
        if recordings.size >= FULL_SHARE * recordings.max_bytes:
            goal = min(goal, max(recordings.hours, 2 * MIN_HOURS))
        return max(goal - _hours(self._new_drives()), 0.0)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Refuse to learn while another process does."""
        if not self._drives:
            raise InputError(f"{self._recordings.folder}: no drive to learn from is recorded yet")
        folder = os.open(self._recordings.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{self._recordings.folder}: learning is under way already") from None
        else:
            yield
        finally:
            os.close(folder)

    def learn(
        self,
        vehicle: Vehicle,
        running: Model | None,
        labels: Path | None = None,
        stages: Stages = silent,
    ) -> TrainingResult:
        """From all the drives. New labels take the place of the earlier ones."""
        if labels:
            self._last.labelled = {}
        logs = [drive.log for drive in self._drives]
        sibling = load_model(self.sibling) if self.sibling else None
        result = learn(
            logs, vehicle, None, labels, sibling=sibling, known_faults=self._faults(), stages=stages
        )
        for log, own in result.exclusions.items():
            if labelled := [one.fault for one in own if one.fault.kind == "label"]:
                self._last.labelled[Path(log).name] = labelled
        return _with_reference_of(running, result)

    def retrain(
        self, vehicle: Vehicle, running: Model, stages: Stages = silent
    ) -> tuple[TrainingResult, Comparison]:
        # In a drive with a fault, an alarm is not false. And the newest drive may still grow.
        faults, newest = self._faults(), self._recordings.drives[-1]
        sound = [d for d in self._new_drives() if d.teaches and d is not newest]
        sound = [d for d in sound if not d.exclusions and not faults[str(d.log)]]
        kept = [drive.log for drive in _thinned(sound[::-_KEPT_BACK], _MOST_HOURS / 5)]
        if not kept:
            raise InputError(f"{self._recordings.folder}: no new drive is free of faults")
        before = evaluate(kept, vehicle, running, CASES, stages=stages)
        others = [drive for drive in self._drives if drive.teaches and drive.log not in kept]
        logs = [drive.log for drive in _thinned(others, _MOST_HOURS)]
        result = learn(logs, vehicle, parts_of=running, known_faults=faults, stages=stages)
        after = before._replace(false_alarms=[], trials=[])
        if isinstance(result.model.learned, Learned):
            after = evaluate(kept, vehicle, result.model, CASES, stages=stages, faults_of=running)
        return _with_reference_of(running, result), Comparison(before, after)

    def finish(self) -> None:
        """The drives so far are no longer new, whether or not their model was taken."""
        self._last.drive = self._recordings.drives[-1].number
        draft = self._path.with_name(".learned")
        with open(draft, "w", opener=open_private) as file:
            file.write(self._last.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)

    def _new_drives(self) -> list[RecordedDrive]:
        drives, last = list(self._drives), self._last.drive
        if last is not None and drives and last <= self._recordings.drives[-1].number:
            return [drive for drive in drives if drive.number > last]
        # The model came from elsewhere, and is taken to have seen the first hours.
        seen = 0.0
        while drives and seen < self._recordings.settings.learn_after_hours:
            seen += _hours([drives.pop(0)])
        return drives

    def _faults(self) -> dict[str, list[FaultSegment]]:
        """For each log, its labelled faults, and those that a later drive dated back into it."""
        faults, dated_back = {}, list[FaultSegment]()
        for drive in reversed(self._recordings.drives):
            note, labelled = drive.note, self._last.labelled.get(drive.log.name, [])
            during = [f for f in dated_back if f.start < note.end and note.start < f.end]
            faults[str(drive.log)] = [*labelled, *during]
            dated_back += [f for f in note.faults if f.kind == "part" and f.start < note.start]
        return faults


def _with_reference_of(running: Model | None, result: TrainingResult) -> TrainingResult:
    if not (running and running.signals):
        return result
    return replace(result, model=replace(result.model, reference_rows=running.reference_rows))


def _hours(drives: Sequence[RecordedDrive]) -> float:
    return sum(drive.healthy_seconds for drive in drives) / 3600


def _thinned(drives: Sequence[RecordedDrive], most_hours: float) -> Sequence[RecordedDrive]:
    """Spread evenly over time, so that every season stays."""
    return drives[:: max(math.ceil(_hours(drives) / most_hours), 1)]
