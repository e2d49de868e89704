"""Examines a drive with a model that was learned from healthy ones."""

from collections.abc import Sequence

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.verdicts import Verdict
from vgatewayd.diagnosis.isolation import reasons as notes
from vgatewayd.diagnosis.isolation.hypotheses import Case, Cases, Cause
from vgatewayd.diagnosis.isolation.retest import Retest
from vgatewayd.diagnosis.isolation.rules import Manner
from vgatewayd.diagnosis.model.distribution_gate import Familiarity
from vgatewayd.diagnosis.model.features import features
from vgatewayd.diagnosis.model.findings import SAFE, STARTING, Finding, Findings
from vgatewayd.diagnosis.model.learned import BOTH, Learned
from vgatewayd.diagnosis.model.residuals import DOUBTED, RUNNING
from vgatewayd.diagnosis.model.scores import Weigher, part_bounds, part_scores
from vgatewayd.diagnosis.model.snapshot import View
from vgatewayd.diagnosis.model.tracker import Track, follow
from vgatewayd.signals.signal import Signal

_NO_READING = Finding("unknown", "None of its signals has a reading.", routine=True)


class HealthExaminer:
    def __init__(
        self, learned: Learned, signals: Sequence[Signal], parts: Sequence[str], needed: Array
    ) -> None:
        """`needed` says for each signal whether it nearly always had a reading."""
        self._learned, self._signals, self._parts = learned, signals, parts
        self._bounds = part_bounds(learned.part_of)
        self._count = count = int(self._bounds[-1])
        self._needed = needed[:count]
        self._cases = Cases(learned, parts)
        self._track = Track.fresh(len(signals))
        self._faulty = np.zeros(count, bool)
        self._tick, self._everyone = np.zeros(count, np.int64), np.arange(count)
        self.restart()

    def restore(self, faults: Sequence[Verdict]) -> list[Verdict]:
        places = {signal.name: i for i, signal in enumerate(self._signals[: self._count])}
        testable = [
            fault
            for fault in faults
            if fault.suspects and fault.suspects[0] in places and fault.evidence.get("expected")
        ]
        for fault in testable:
            signals = [places[name] for name in fault.suspects if name in places]
            self._cases.restore(self._restored_case(fault, signals))
            self._track.masked[signals] = True
        return testable

    def _restored_case(self, fault: Verdict, signals: list[int]) -> Case:
        evidence, is_sensor = fault.evidence, fault.kind == "sensor"
        is_in_model = not is_sensor and fault.name in self._parts
        part = self._parts.index(fault.name) if is_in_model else self._learned.part_of[signals[0]]
        manner = Manner(evidence.get("failure_mode", Manner.ASTRAY))
        retest = Retest(manner, evidence["value"], tuple(evidence["expected"]), True)
        cause = Cause.PART if len(fault.suspects) > 1 else Cause.UNDECIDED
        case = Case(fault.test, signals, int(part), -np.inf, retest, evidence["onset"])
        case.cause, case.is_proven = Cause.SENSOR if is_sensor else cause, is_sensor
        case.is_danger, case.reason = fault.state == "danger", fault.reason
        return case

    def restart(self) -> None:
        self._track = Track.fresh(len(self._signals))._replace(masked=self._track.masked)
        self._weigher = Weigher(self._learned.predictors.classifiers, self._learned.part_of)
        self._familiarity = Familiarity(self._learned)
        self._cases.restart()
        self._has_started = False

    def follow(self, readings: Array) -> tuple[Array, Array]:
        profile = self._learned.profile
        expected = follow(self._track, self._learned.sensors, profile, readings)[1]
        middle = expected[..., 0] * profile.spread + profile.mean
        reach = expected[..., 1] * (self._learned.calibration.bands * profile.spread)
        return middle - reach, middle + reach

    def examine(self, time: float, faulty: Array) -> Findings:
        learned, state = self._learned, self._track.state
        rows = features(learned.calibration.norms, state[None], self._tick, self._everyone)
        evidence = self._weigher.weigh(rows[None], state[None, : self._count, RUNNING] > 0)[0]
        excess = evidence[BOTH] - learned.calibration.threshold
        view = View(learned, self._signals, self._track, time, excess, self._weigher.likeliest)
        faulty = faulty[: self._count]
        self._cases.review(view, faulty & ~self._faulty, self._familiarity.excused(view))
        self._faulty = faulty

        scores = part_scores(evidence - learned.calibration.thresholds, self._bounds)
        faults = {case.test: self._fault(case) for case in self._cases.open}
        handed_over = frozenset(self._cases.handed_over)
        return Findings(self._resting_parts(view), faults, scores, handed_over)

    def _fault(self, case: Case) -> tuple[int | None, Finding]:
        evidence = {
            "onset": case.onset,
            "value": case.retest.value,
            "expected": list(case.retest.expected),
            "unit": self._signals[case.signals[0]].unit,
            "failure_mode": str(case.retest.manner),
        }
        is_sensor = case.cause is Cause.SENSOR
        state = "faulty" if is_sensor else "danger" if case.is_danger else "check"
        finding = Finding(state, case.reason, tuple(case.signals), tuple(case.affects), evidence)
        return None if is_sensor else case.part, finding

    def _resting_parts(self, view: View) -> list[Finding]:
        """Each part's state, as far as no fault is open on it."""
        part_of = self._learned.part_of
        parts = [SAFE] * (len(self._bounds) - 1)
        for i in self._familiarity.withheld(view):
            parts[part_of[i]] = Finding("unknown", notes.unseen_note(view, i))
        for i in self._familiarity.strange(view):
            doubted = self._cases.relies[:, i] & (self._track.state[: self._count, DOUBTED] > 0.5)
            finding = Finding("unknown", notes.unfamiliar_note(view, i))
            for part in (part_of[i], *part_of[: self._count][doubted]):
                parts[part] = finding
        self._has_started |= bool(view.judged.any())
        if view.judged.all() and not self._cases.open:
            return parts
        for i in np.flatnonzero(self._needed & ~view.judged).tolist():
            reason = f"{self._signals[i].name} has no reading."
            parts[part_of[i]] = Finding("unknown", reason, routine=True)
        blamed = [case.signals[0] for case in self._cases.open if case.cause is Cause.SENSOR]
        for i in (*blamed, *np.flatnonzero(self._faulty)):
            reason = f"{self._signals[i].name} is faulty, so this part cannot be called safe."
            parts[part_of[i]] = Finding("unknown", reason)
        heard = np.logical_or.reduceat(view.judged | self._faulty, self._bounds[:-1])
        unheard = _NO_READING if self._has_started else STARTING
        return [part if is_heard else unheard for part, is_heard in zip(parts, heard, strict=True)]
