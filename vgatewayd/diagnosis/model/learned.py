"""What `learn` finds, as tables of plain arrays: predictors, a calibration and a reference.

Signals are in one order throughout: the tested ones part by part, and then those that only serve
as regressors.
"""

from typing import NamedTuple

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.features import Norms
from vgatewayd.diagnosis.model.forest import Forest
from vgatewayd.diagnosis.model.inputs import Profile
from vgatewayd.diagnosis.model.recurrent import Recurrent
from vgatewayd.diagnosis.model.vehicle_network import VehicleNetwork
from vgatewayd.diagnosis.model.virtual_sensors import VirtualSensors

FALSE_ALARMS_AN_HOUR = 0.1  # of healthy driving, for the whole vehicle
REDUNDANT_CORRELATION = 0.95
BOTH, FORESTS, RECURRENT = range(3)  # whose score


class Classifiers(NamedTuple):
    forests: tuple[Forest, ...]  # one for each part
    recurrents: tuple[Recurrent, ...]  # shared by all signals; their log odds are averaged
    weights: Array  # [FORESTS | RECURRENT], their shares of the combined log odds


class Predictors(NamedTuple):
    """All that was fitted. It gives scores, and has no say in what raises an alarm."""

    sensors: VirtualSensors
    classifiers: Classifiers
    vehicle: VehicleNetwork


class Calibration(NamedTuple):
    """How the predictors err on healthy drives that they never saw. It alone sets sensitivity."""

    norms: Norms
    bands: Array  # [signal], the half-width of the expected band, in standard deviations
    thresholds: Array  # [BOTH | FORESTS | RECURRENT, tested signal]

    @property
    def threshold(self) -> Array:
        """[tested signal], the score above which it raises an alarm."""
        threshold: Array = self.thresholds[BOTH]
        return threshold


class Unseen(NamedTuple):
    """What a few drives may have failed to show, in standardised readings."""

    usual: Array  # [low | high, tested signal]; outside these, they showed little or nothing
    plausible: Array  # likewise, how far a healthy signal may go
    is_slow: Array  # [tested signal], whether one drive shows little of it
    inexperience: Array  # [1], from 0 with enough drives to 1 with hardly any

    @property
    def is_novice(self) -> bool:
        return bool(self.inexperience[0] > 0.5)


class Correlated(NamedTuple):
    signals: Array  # [signal, k], those that move most like it; -1 is none
    correlations: Array  # [signal, k]


class Reference(NamedTuple):
    """How the vehicle behaved when it was learned."""

    profile: Profile
    correlated: Correlated
    unseen: Unseen


class Learned(NamedTuple):
    part_of: Array  # [signal]; -1 for one that is not tested
    predictors: Predictors
    calibration: Calibration
    reference: Reference

    @property
    def sensors(self) -> VirtualSensors:
        return self.predictors.sensors

    @property
    def vehicle(self) -> VehicleNetwork:
        return self.predictors.vehicle

    @property
    def profile(self) -> Profile:
        return self.reference.profile


class PaperLearned(NamedTuple):
    """The papers' own method: raw values in, real labels as targets."""

    part_of: Array
    mean: Array
    std: Array
    forests: tuple[Forest, ...]
    recurrents: tuple[Recurrent, ...]  # each for a group of parts
    group_of: Array  # [part]
    vehicle: VehicleNetwork
