"""One moment of a drive, in the terms in which a fault is reasoned about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import ELAPSED, LEVEL
from vgatewayd.diagnosis.model.learned import TWIN_CORRELATION, Learned
from vgatewayd.diagnosis.model.residuals import RUNNING, SYMPTOMS
from vgatewayd.diagnosis.model.tracker import Track
from vgatewayd.diagnosis.model.virtual_sensors import BY_PARTNERS, CLEAR_SPREAD, EXPECTED
from vgatewayd.signals.signal import Signal

CALM = -2.0  # log odds, under which a signal shows nothing


@dataclass
class View:
    learned: Learned
    signals: Sequence[Signal]
    track: Track
    time: float
    excess: Array  # [judged signal], its score less its threshold
    odds: Array  # [judged signal], that it is the culprit and not a victim

    @cached_property
    def symptoms(self) -> Array:
        """[judged signal, symptom], in healthy scales: past ±1 is unusual."""
        norms = self.learned.calibration.norms
        return norms.relative(self.track.state[:, :SYMPTOMS])[: len(self.excess)]

    @cached_property
    def levels(self) -> Array:
        """[judged signal], its standardised reading."""
        return self.track.memory[len(self.signals) :, LEVEL][: len(self.excess)]

    @cached_property
    def masked(self) -> Array:
        """[judged signal], whether it is under alarm. It is the track's own memory."""
        return self.track.masked[: len(self.excess)]

    @cached_property
    def judged(self) -> Array:
        return self.track.state[: len(self.excess), RUNNING] > 0

    def value(self, i: int) -> float:
        return self.in_unit(i, self.levels[i])

    def gap(self, i: int, opinion: int = BY_PARTNERS) -> float:
        """How far the reading is above what is expected, standardised."""
        return float(self.levels[i] - self.track.opinions[i, opinion, EXPECTED])

    def running_s(self, i: int) -> float:
        return float(self.track.memory[len(self.signals) + i, ELAPSED])

    def expected(self, i: int, opinion: int = BY_PARTNERS) -> tuple[float, float]:
        middle, spread = self.track.opinions[i, opinion, [EXPECTED, CLEAR_SPREAD]]
        reach, signal = spread * self.learned.calibration.bands[i], self.signals[i]
        band = self.in_unit(i, middle - reach), self.in_unit(i, middle + reach)
        low, high = np.clip(band, signal.lowest, signal.highest).tolist()
        return low, high

    def is_as_expected(self, i: int, opinion: int = BY_PARTNERS) -> bool:
        low, high = self.expected(i, opinion)
        step = float(self.learned.profile.quantum[i] * self.learned.profile.spread[i])
        return low - step / 2 <= self.value(i) <= high + step / 2

    def in_unit(self, i: int, level: float) -> float:
        profile = self.learned.profile
        return float(level) * float(profile.spread[i]) + float(profile.mean[i])

    def kin(self, i: int, least: float = TWIN_CORRELATION) -> dict[int, float]:
        """The signals that move with this one, and their correlations."""
        pairs = zip(*(table[i].tolist() for table in self.learned.reference.kin), strict=True)
        return {j: correlation for j, correlation in pairs if j >= 0 and abs(correlation) > least}
