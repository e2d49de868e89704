"""Examines a drive as the papers do, for comparison: raw values in, and bands at ±0.4."""

from collections.abc import Sequence

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.model.findings import SAFE, Finding, Findings
from vgatewayd.diagnosis.model.forest import signed_results, single_tree_probabilities
from vgatewayd.diagnosis.model.learned import PaperLearned
from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.diagnosis.model.recurrent import fresh_state, recurrent_scores
from vgatewayd.diagnosis.monitor import Batch
from vgatewayd.diagnosis.store import Store

BAND = 0.4
_DEBOUNCE_TICKS = 3
_FAULTS = ("check", "danger")
_UNHEARD = Finding("unknown", "None of its signals has a reading.", routine=True)


def raw_inputs(readings: Array, mean: Array, std: Array) -> Array:
    """A faulty or missing sensor's input is 0."""
    return np.nan_to_num((readings[..., VALUE] - mean) / std).clip(-50, 50).astype(np.float32)


class PaperDetector:
    def __init__(self, learned: PaperLearned, parts: Sequence[str]) -> None:
        self._learned, self._names = learned, parts
        self._findings = [_UNHEARD] * len(parts)
        self._tests = list(parts)
        self._contrary_ticks = [0] * len(parts)
        self.restart()

    def restore(self, faults: Sequence[TestResult], store: Store) -> list[TestResult]:
        testable = [fault for fault in faults if fault.kind == "part" and fault.name in self._names]
        for fault in testable:
            part = self._names.index(fault.name)
            self._findings[part] = Finding(fault.state, fault.reason, evidence=fault.evidence)
            self._tests[part] = fault.test
        return testable

    def prepare(self, batch: Batch) -> None:
        """The papers' method takes each drive by itself."""

    def save(self) -> None:
        """It learns nothing in service."""

    def restart(self) -> None:
        self._states = list(map(fresh_state, self._learned.recurrents))
        self._recurrent = np.ones(len(self._names), np.float32)

    def follow(self, readings: Array) -> tuple[Array, Array]:
        part_of, mean, std, _, recurrents, group_of, _ = self._learned
        inputs = raw_inputs(readings, mean, std)
        for group, (network, state) in enumerate(zip(recurrents, self._states, strict=True)):
            own = np.ascontiguousarray(inputs[:, None, group_of[part_of] == group])
            self._recurrent[group_of == group] = recurrent_scores(network, own, state)[-1, 0]
        self._inputs, self._is_read = inputs[-1:], np.isfinite(readings[-1, :, VALUE])
        nothing = np.full(readings.shape[:2], np.nan, np.float32)
        return nothing, nothing

    def detect(self, time: float, faulty: Array) -> Findings:
        part_of = self._learned.part_of
        probabilities = [
            single_tree_probabilities(forest, self._inputs[:, part_of == part].copy())[0]
            for part, forest in enumerate(self._learned.forests)
        ]
        forests = signed_results(np.array(probabilities))
        scores = np.array([(forests + self._recurrent) / 2, forests, self._recurrent])
        for part, score in enumerate(scores[0]):
            found = (
                self._band(part, score, time) if self._is_read[part_of == part].any() else _UNHEARD
            )
            is_untested = found is _UNHEARD and self._findings[part].state in _FAULTS
            is_contrary = found.state != self._findings[part].state and not is_untested
            self._contrary_ticks[part] = (self._contrary_ticks[part] + 1) * is_contrary
            if self._contrary_ticks[part] >= _DEBOUNCE_TICKS:
                self._findings[part], self._contrary_ticks[part] = found, 0
        faults: dict[str, tuple[int | None, Finding]] = {
            self._tests[part]: (part, found)
            for part, found in enumerate(self._findings)
            if found.state in _FAULTS
        }
        return Findings(list(self._findings), faults, scores)

    def _band(self, part: int, score: float, time: float) -> Finding:
        if score > BAND:
            return SAFE
        own = np.flatnonzero(self._learned.part_of == part)
        suspects = own[np.argsort(-np.abs(self._inputs[0, own]), kind="stable")][:3]
        reason = f"The signals of the {self._names[part]} resemble its labelled faults."
        state = "danger" if score < -BAND else "check"
        return Finding(state, reason, tuple(suspects.tolist()), evidence={"onset": time})
