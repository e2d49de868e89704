"""The open faults: each is confirmed, put down to a sensor or a part, and at last healed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.isolation import reasons as notes
from vgatewayd.diagnosis.isolation import rules as blame
from vgatewayd.diagnosis.isolation.contradiction import witnesses_against
from vgatewayd.diagnosis.isolation.retest import PENDING, Retest
from vgatewayd.diagnosis.isolation.rules import Manner
from vgatewayd.diagnosis.model import residuals as symptom
from vgatewayd.diagnosis.model.learned import Learned
from vgatewayd.diagnosis.model.snapshot import CALM, View
from vgatewayd.diagnosis.model.virtual_sensors import BY_OUTSIDERS, BY_PARTNERS, influences

DANGER_S = 60.0  # of several signals far off together
ECHO_S = 90.0  # for which a wrong reading lingers in the symptoms of the signals that rely on it
_WITNESS_S = 30.0  # for a real change to show in other signals
_IMPOSSIBLE_S = 2.0
_COMPANY_S = 4.0
_RELIES = 0.1
_FAR_OFF = 3.0  # healthy scales


class Cause(StrEnum):
    UNDECIDED = "sensor or part"
    SENSOR = "sensor"
    PART = "part"


@dataclass
class Case:
    test: str  # names it for as long as it stands
    signals: list[int]  # the suspects, likeliest first
    part: int
    opened: float
    retest: Retest
    onset: float = 0.0
    cause: Cause = Cause.UNDECIDED
    is_danger: bool = False
    is_proven: bool = False  # Only a sensor can do this, so no later company clears it.
    reason: str = ""
    affects: list[int] = field(default_factory=list)  # parts
    since: dict[str, float] = field(default_factory=dict)

    def has_lasted(self, name: str, holds: bool, time: float, seconds: float) -> bool:
        if not holds:
            self.since.pop(name, None)
        return holds and time - self.since.setdefault(name, time) >= seconds


class Cases:
    def __init__(self, learned: Learned, part_names: Sequence[str]) -> None:
        self.open: list[Case] = []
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
        for case in self.open:
            case.opened, case.since = -np.inf, {}
            case.retest.restart()

    def restore(self, case: Case) -> None:
        self.open.append(case)
        self._note_affected(case)

    def review(self, view: View, failed: Array, excused: Array) -> None:
        """The rebound check has just blamed the `failed`, and the `excused` join no case."""
        self._excused, self.handed_over = excused, set()
        is_calm = (view.odds < CALM) | np.isnan(self._calm_at)
        self._calm_at[is_calm] = view.time
        for i in np.flatnonzero(failed).tolist():
            self._echo(i, view.time)
        if not self.open and view.excess.max() < 0:
            return
        masked = view.masked
        alarmed = np.flatnonzero((view.excess >= 0) & view.judged & ~masked & ~excused)
        for i in alarmed[np.argsort(-view.excess[alarmed], kind="stable")].tolist():
            if not masked[i] and view.time >= self._echo_until[i] and not self._join(view, i):
                culprit = blame.culprit(view, i)
                if culprit is not None and not excused[culprit]:
                    self._open(view, culprit)
                    self._echo_until[i] = view.time + ECHO_S
        for case in list(self.open):
            is_new = case.cause is Cause.UNDECIDED and view.time - case.opened <= ECHO_S
            if is_new and failed[case.signals[0]]:
                self.handed_over.add(case.test)
            if case.test in self.handed_over or case.retest.has_passed(view, case.signals):
                self.open.remove(case)
                masked[case.signals] = False
            elif view.judged[case.signals[0]]:
                self._decide(view, case)

    def _echo(self, i: int, time: float) -> None:
        self._echo_until[self.relies[:, i]] = time + ECHO_S

    def _join(self, view: View, i: int) -> bool:
        """A signal that goes wrong in a failing part, or with a twin there, joins its case."""
        for case in self.open:
            is_near = self._part_of[i] in (case.part, *self._part_of[case.signals])
            if case.cause is Cause.PART and (is_near or view.kin(i).keys() & set(case.signals)):
                self._add(view, case, [i])
                return True
            is_likeliest = view.odds[i] > 0 and blame.source(view, [i]) == case.part
            if case.cause is Cause.UNDECIDED and is_likeliest and view.judged[case.signals[0]]:
                self._blame_part(view, case, [i])
                return True
        return False

    def _open(self, view: View, i: int) -> None:
        manner, predictor = blame.manner_of(view, i), blame.usable_predictor(view, i) or BY_PARTNERS
        part, retest = blame.source(view, [i]), _retest(view, i, manner, predictor)
        case = Case(view.signals[i].name, [], part, view.time, retest, float(self._calm_at[i]))
        write_note = notes.commanded_note if blame.is_commanded(view, i) else notes.undecided_note
        note = write_note(self._part_names[case.part])
        case.reason = f"{notes.finding(view, i, manner, predictor)} {note}"
        self.open.append(case)
        self._add(view, case, [i])
        if others := self._company(view, i):
            self._blame_part(view, case, others)

    def _add(self, view: View, case: Case, signals: Sequence[int]) -> None:
        case.signals += signals
        view.masked[signals] = True
        for i in signals:
            self._echo(i, view.time)
        self._note_affected(case)

    def _note_affected(self, case: Case) -> None:
        touched: Array = self.relies[:, case.signals].sum(axis=1) > 0
        touched[case.signals] = True
        parts = set(self._part_of[np.flatnonzero(touched)].tolist())
        case.affects = sorted(parts - {case.part})

    def _company(self, view: View, i: int) -> list[int]:
        return [j for j in blame.company(view, i) if not (view.masked[j] or self._excused[j])]

    def _decide(self, view: View, case: Case) -> None:
        i, time = case.signals[0], view.time
        if blame.is_vouched_for(view, i):
            return
        others = self._company(view, i)
        if case.cause is Cause.PART:
            if others and time - case.opened <= _WITNESS_S:
                self._blame_part(view, case, others)
            elif others:
                self._add(view, case, others)
            far_off = np.abs(view.symptoms[case.signals, symptom.OUTSIDE_30]) > _FAR_OFF
            case.is_danger |= case.has_lasted("far off", far_off.sum() > 1, time, DANGER_S)
            return
        manner = blame.manner_of(view, i)
        is_impossible = blame.is_impossible(view, i, manner, time - case.opened)
        if case.has_lasted("impossible", is_impossible, time, _IMPOSSIBLE_S):
            self._blame_sensor(view, case, manner, [])
        elif case.is_proven:
            return
        elif case.has_lasted("company", bool(others) and not is_impossible, time, _COMPANY_S):
            self._blame_part(view, case, others)
        elif case.cause is Cause.UNDECIDED and not blame.is_commanded(view, i):
            is_wrong = view.excess[i] > PENDING and not others
            witnesses = witnesses_against(view, i) if is_wrong else []
            if case.has_lasted("contradicted", bool(witnesses), time, _WITNESS_S):
                self._blame_sensor(view, case, manner, witnesses)

    def _blame_sensor(self, view: View, case: Case, manner: Manner, witnesses: list[int]) -> None:
        case.is_proven |= not witnesses
        if case.cause is not Cause.SENSOR:
            i = case.signals[0]
            predictor = blame.usable_predictor(view, i) or BY_PARTNERS
            finding = notes.finding(view, i, manner, predictor)
            case.reason = f"{finding} {notes.sensor_note(view, manner, witnesses)}"
            case.cause = Cause.SENSOR
            case.retest = _retest(view, i, manner, predictor)

    def _blame_part(self, view: View, case: Case, others: list[int]) -> None:
        group = dict.fromkeys([*case.signals, *others])
        group |= dict.fromkeys(k for j in others for k in self._company(view, j))
        signals = list(group)
        part = blame.source(view, signals)
        signals.sort(key=lambda j: blame.is_commanded(view, j) or blame.is_saturated(view, j))
        signals.sort(key=lambda j: self._part_of[j] != part)
        case.signals, case.part, case.cause = [], part, Cause.PART
        self._add(view, case, signals)
        first = signals[0]
        by_partners = abs(view.symptoms[first, symptom.ERROR_8]) > 2
        opinion = BY_PARTNERS if by_partners else BY_OUTSIDERS
        finding = notes.finding(view, first, Manner.ASTRAY, opinion)
        case.reason = f"{finding} {notes.part_note(view, self._part_names[part], signals[1:])}"
        case.retest = _retest(view, first, Manner.ASTRAY, opinion)


def _retest(view: View, i: int, manner: Manner, opinion: int) -> Retest:
    low, high = (notes.rounded(view, i, bound) for bound in view.expected(i, opinion))
    return Retest(manner, notes.rounded(view, i, view.value(i)), (low, high))
