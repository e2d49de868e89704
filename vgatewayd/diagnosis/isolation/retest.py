"""Whether a fault that the model found has gone.

Looking well is no test, since a prediction may be too unsure to show the fault, or the fault may
show only under load. So each reading is weighed between two hypotheses, that the signal is healthy
and that it is as wrong as it was. A reading that fits both counts for nothing.
"""

from dataclasses import dataclass

import numpy as np

from vgatewayd.diagnosis.isolation.rules import Manner
from vgatewayd.diagnosis.model import residuals as symptom
from vgatewayd.diagnosis.model.inputs import ANCHOR, INPUTS, gather
from vgatewayd.diagnosis.model.snapshot import View
from vgatewayd.diagnosis.model.tracker import TICK_S
from vgatewayd.diagnosis.model.virtual_sensors import (
    BY_OUTSIDERS,
    BY_PARTNERS,
    EXPECTED,
    SPREAD,
    network_outputs,
)

HEAL_S = 120.0  # of readings that clearly tell health from the fault
PENDING = -2.0  # A score this near its threshold does not look well.


@dataclass
class Retest:
    """Tests a fault's first suspect again. Values are in the signal's own unit."""

    manner: Manner
    value: float  # when the fault was confirmed
    expected: tuple[float, float]
    is_from_earlier_drive: bool = False
    passed_s: float = 0.0

    def restart(self) -> None:
        self.is_from_earlier_drive, self.passed_s = True, 0.0

    def has_passed(self, view: View, suspects: list[int]) -> bool:
        heard = [i for i in suspects if view.judged[i]]
        if suspects[0] not in heard:
            return False
        errors = np.abs(view.symptoms[heard][:, [symptom.ERROR_30, symptom.OUTSIDE_30]])
        looks_well = view.excess[heard].max() < PENDING and errors.max() < 1
        passed_s = self.passed_s + TICK_S * self._support(view, suspects[0])
        self.passed_s = max(passed_s, 0.0) if looks_well else 0.0
        return self.passed_s >= HEAL_S

    def _support(self, view: View, i: int) -> float:
        """The log likelihood ratio of health to the fault, within ±1."""
        if self.manner is Manner.ERRATIC:
            return 1.0
        if self.manner is Manner.FROZEN:
            return float(view.track.state[i, symptom.STILL_S] < HEAL_S / 2)
        opinions = view.track.opinions[i]
        kind = min(BY_PARTNERS, BY_OUTSIDERS, key=lambda kind: opinions[kind, SPREAD])
        error = self._error_if_faulty(view, i, kind)
        ratio = error * (error / 2 - view.gap(i, kind)) / opinions[kind, SPREAD] ** 2
        return float(np.clip(ratio, -1, 1))

    def _error_if_faulty(self, view: View, i: int, kind: int) -> float:
        """The least standardised error that the fault would give at present."""
        profile, (low, high) = view.learned.profile, self.expected
        middle, spread = (low + high) / 2, float(profile.spread[i])
        error = np.copysign(max(abs(self.value - middle), high - middle), self.value - middle)
        error /= spread
        if self.is_from_earlier_drive:
            error -= _anchor_effect(view, i, kind, error)
        # The fault may be a gain, or need load, and so be smaller lower down in the range.
        then = (middle - float(profile.mean[i])) / spread - profile.low[i]
        now = view.track.opinions[i, kind, EXPECTED] - profile.low[i]
        return float(error * np.clip(now / then, 0, 1) if then > 0 else error)


def _anchor_effect(view: View, i: int, kind: int, error: float) -> float:
    """How far a prediction follows an error that was in the drive's first reading already."""
    sensors, slow = view.learned.sensors, view.learned.profile.slow[i]
    memory, own = view.track.memory.copy(), len(view.signals) + i
    inputs, hidden = np.zeros(INPUTS, np.float32), np.zeros(sensors.first.shape[2], np.float32)
    network = sensors.first[i, kind], sensors.second[i, kind], sensors.last[i, kind]
    predictions = []
    for _ in range(2):
        gather(memory, sensors.partners[i, kind], own, 0.0, slow, inputs)
        value, _ = network_outputs(*network, inputs, hidden)
        predictions.append(value * sensors.error[i, kind] + hidden[-1])
        memory[own, ANCHOR] -= error
    return float(predictions[0] - predictions[1])
