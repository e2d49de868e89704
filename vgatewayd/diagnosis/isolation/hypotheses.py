"""The open faults: each is confirmed, put down to a sensor or a part, and at last healed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.isolation import reasons, rules
from vgatewayd.diagnosis.isolation.contradiction import contradicting_signals
from vgatewayd.diagnosis.isolation.retest import PENDING, Retest
from vgatewayd.diagnosis.isolation.rules import FailureMode
from vgatewayd.diagnosis.model import residuals as residual
from vgatewayd.diagnosis.model.learned import Learned
from vgatewayd.diagnosis.model.snapshot import CALM, Snapshot
from vgatewayd.diagnosis.model.virtual_sensors import BY_ALL_SIGNALS, BY_OTHER_PARTS, influences

DANGER_S = 60.0  # of several signals far off together
ECHO_S = 90.0  # A wrong reading lingers this long in the residuals of signals that rely on it.
_CONTRADICTION_S = 30.0  # for a real change to show in other signals
_IMPOSSIBLE_S = 2.0
_CO_FAILING_S = 4.0
_RELIES = 0.1
_FAR_OFF = 3.0  # healthy scales


class Location(StrEnum):
    UNDECIDED = "sensor or part"
    SENSOR = "sensor"
    PART = "part"


@dataclass
class Hypothesis:
    test: str  # names it for as long as it stands
    signals: list[int]  # the suspects, likeliest first
    part: int
    opened: float
    retest: Retest
    onset: float = 0.0
    location: Location = Location.UNDECIDED
    is_danger: bool = False
    is_proven: bool = False  # Only a sensor can do this, so no later company clears it.
    reason: str = ""
    affects: list[int] = field(default_factory=list)  # parts
    since: dict[str, float] = field(default_factory=dict)

    def has_lasted(self, name: str, holds: bool, time: float, seconds: float) -> bool:
        if not holds:
            self.since.pop(name, None)
        return holds and time - self.since.setdefault(name, time) >= seconds


class Hypotheses:
    def __init__(self, learned: Learned, part_names: Sequence[str]) -> None:
        self.open: list[Hypothesis] = []
        self.handed_over: set[str] = set()  # the cases that the rebound check has just explained
        self._part_of, self._part_names = learned.part_of, part_names
        count = np.count_nonzero(learned.part_of >= 0)
        self.relies = influences(learned.sensors)[:count, :count] > _RELIES  # [signal, on]
        self._calm_at = np.full(count, np.nan)  # and so a fault's onset
        self._echo_until = np.full(count, -np.inf)
        self._excused = np.zeros(count, bool)

    def restart(self) -> None:
        """Open faults stay. The rest is of the last drive, whose clock may have been ahead."""
        self._calm_at[:], self._echo_until[:] = np.nan, -np.inf
        for hypothesis in self.open:
            hypothesis.opened, hypothesis.since = -np.inf, {}
            hypothesis.retest.restart()

    def restore(self, hypothesis: Hypothesis) -> None:
        self.open.append(hypothesis)
        self._note_affected(hypothesis)

    def review(self, snapshot: Snapshot, failed: Array, excused: Array) -> None:
        """The rebound check has just blamed the `failed`, and the `excused` join no case."""
        self._excused, self.handed_over = excused, set()
        is_calm = (snapshot.odds < CALM) | np.isnan(self._calm_at)
        self._calm_at[is_calm] = snapshot.time
        for i in np.flatnonzero(failed).tolist():
            self._echo(i, snapshot.time)
        if not self.open and snapshot.excess.max() < 0:
            return
        masked = snapshot.masked
        alarmed = np.flatnonzero((snapshot.excess >= 0) & snapshot.tested & ~masked & ~excused)
        for i in alarmed[np.argsort(-snapshot.excess[alarmed], kind="stable")].tolist():
            if (
                not masked[i]
                and snapshot.time >= self._echo_until[i]
                and not self._join(snapshot, i)
            ):
                culprit = rules.culprit(snapshot, i)
                if culprit is not None and not excused[culprit]:
                    self._open(snapshot, culprit)
                    self._echo_until[i] = snapshot.time + ECHO_S
        for hypothesis in list(self.open):
            is_new = (
                hypothesis.location is Location.UNDECIDED
                and snapshot.time - hypothesis.opened <= ECHO_S
            )
            if is_new and failed[hypothesis.signals[0]]:
                self.handed_over.add(hypothesis.test)
            if hypothesis.test in self.handed_over or hypothesis.retest.has_passed(
                snapshot, hypothesis.signals
            ):
                self.open.remove(hypothesis)
                masked[hypothesis.signals] = False
            elif snapshot.tested[hypothesis.signals[0]]:
                self._decide(snapshot, hypothesis)

    def _echo(self, i: int, time: float) -> None:
        self._echo_until[self.relies[:, i]] = time + ECHO_S

    def _join(self, snapshot: Snapshot, i: int) -> bool:
        """A signal joins a failing part's fault if it, or a redundant signal, is in that part."""
        for hypothesis in self.open:
            is_near = self._part_of[i] in (hypothesis.part, *self._part_of[hypothesis.signals])
            if hypothesis.location is Location.PART and (
                is_near or snapshot.correlated(i).keys() & set(hypothesis.signals)
            ):
                self._add(snapshot, hypothesis, [i])
                return True
            is_likeliest = snapshot.odds[i] > 0 and rules.source(snapshot, [i]) == hypothesis.part
            if (
                hypothesis.location is Location.UNDECIDED
                and is_likeliest
                and snapshot.tested[hypothesis.signals[0]]
            ):
                self._blame_part(snapshot, hypothesis, [i])
                return True
        return False

    def _open(self, snapshot: Snapshot, i: int) -> None:
        mode, predictor = (
            rules.failure_mode(snapshot, i),
            rules.usable_predictor(snapshot, i) or BY_ALL_SIGNALS,
        )
        part, retest = rules.source(snapshot, [i]), _retest(snapshot, i, mode, predictor)
        hypothesis = Hypothesis(
            snapshot.signals[i].name, [], part, snapshot.time, retest, float(self._calm_at[i])
        )
        write_note = (
            reasons.commanded_note if rules.is_commanded(snapshot, i) else reasons.undecided_note
        )
        note = write_note(self._part_names[hypothesis.part])
        hypothesis.reason = f"{reasons.finding(snapshot, i, mode, predictor)} {note}"
        self.open.append(hypothesis)
        self._add(snapshot, hypothesis, [i])
        if others := self._co_failing(snapshot, i):
            self._blame_part(snapshot, hypothesis, others)

    def _add(self, snapshot: Snapshot, hypothesis: Hypothesis, signals: Sequence[int]) -> None:
        hypothesis.signals += signals
        snapshot.masked[signals] = True
        for i in signals:
            self._echo(i, snapshot.time)
        self._note_affected(hypothesis)

    def _note_affected(self, hypothesis: Hypothesis) -> None:
        touched: Array = self.relies[:, hypothesis.signals].sum(axis=1) > 0
        touched[hypothesis.signals] = True
        parts = set(self._part_of[np.flatnonzero(touched)].tolist())
        hypothesis.affects = sorted(parts - {hypothesis.part})

    def _co_failing(self, snapshot: Snapshot, i: int) -> list[int]:
        return [
            j for j in rules.co_failing(snapshot, i) if not (snapshot.masked[j] or self._excused[j])
        ]

    def _decide(self, snapshot: Snapshot, hypothesis: Hypothesis) -> None:
        i, time = hypothesis.signals[0], snapshot.time
        if rules.is_vouched_for(snapshot, i):
            return
        others = self._co_failing(snapshot, i)
        if hypothesis.location is Location.PART:
            if others and time - hypothesis.opened <= _CONTRADICTION_S:
                self._blame_part(snapshot, hypothesis, others)
            elif others:
                self._add(snapshot, hypothesis, others)
            far_off = np.abs(snapshot.residuals[hypothesis.signals, residual.OUTSIDE_30]) > _FAR_OFF
            hypothesis.is_danger |= hypothesis.has_lasted(
                "far off", far_off.sum() > 1, time, DANGER_S
            )
            return
        mode = rules.failure_mode(snapshot, i)
        is_impossible = rules.is_impossible(snapshot, i, mode, time - hypothesis.opened)
        if hypothesis.has_lasted("impossible", is_impossible, time, _IMPOSSIBLE_S):
            self._blame_sensor(snapshot, hypothesis, mode, [])
        elif hypothesis.is_proven:
            return
        elif hypothesis.has_lasted(
            "company", bool(others) and not is_impossible, time, _CO_FAILING_S
        ):
            self._blame_part(snapshot, hypothesis, others)
        elif hypothesis.location is Location.UNDECIDED and not rules.is_commanded(snapshot, i):
            is_wrong = snapshot.excess[i] > PENDING and not others
            contradicting = contradicting_signals(snapshot, i) if is_wrong else []
            if hypothesis.has_lasted("contradicted", bool(contradicting), time, _CONTRADICTION_S):
                self._blame_sensor(snapshot, hypothesis, mode, contradicting)

    def _blame_sensor(
        self,
        snapshot: Snapshot,
        hypothesis: Hypothesis,
        mode: FailureMode,
        contradicting: list[int],
    ) -> None:
        hypothesis.is_proven |= not contradicting
        if hypothesis.location is not Location.SENSOR:
            i = hypothesis.signals[0]
            predictor = rules.usable_predictor(snapshot, i) or BY_ALL_SIGNALS
            finding = reasons.finding(snapshot, i, mode, predictor)
            hypothesis.reason = f"{finding} {reasons.sensor_note(snapshot, mode, contradicting)}"
            hypothesis.location = Location.SENSOR
            hypothesis.retest = _retest(snapshot, i, mode, predictor)

    def _blame_part(self, snapshot: Snapshot, hypothesis: Hypothesis, others: list[int]) -> None:
        group = dict.fromkeys([*hypothesis.signals, *others])
        group |= dict.fromkeys(k for j in others for k in self._co_failing(snapshot, j))
        signals = list(group)
        part = rules.source(snapshot, signals)
        signals.sort(
            key=lambda j: rules.is_commanded(snapshot, j) or rules.is_saturated(snapshot, j)
        )
        signals.sort(key=lambda j: self._part_of[j] != part)
        hypothesis.signals, hypothesis.part, hypothesis.location = [], part, Location.PART
        self._add(snapshot, hypothesis, signals)
        first = signals[0]
        by_all_signals = abs(snapshot.residuals[first, residual.ERROR_8]) > 2
        prediction = BY_ALL_SIGNALS if by_all_signals else BY_OTHER_PARTS
        finding = reasons.finding(snapshot, first, FailureMode.DEVIATION, prediction)
        hypothesis.reason = (
            f"{finding} {reasons.part_note(snapshot, self._part_names[part], signals[1:])}"
        )
        hypothesis.retest = _retest(snapshot, first, FailureMode.DEVIATION, prediction)


def _retest(snapshot: Snapshot, i: int, mode: FailureMode, prediction: int) -> Retest:
    low, high = (reasons.rounded(snapshot, i, bound) for bound in snapshot.expected(i, prediction))
    return Retest(mode, reasons.rounded(snapshot, i, snapshot.value(i)), (low, high))
