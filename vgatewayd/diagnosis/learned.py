"""What `learn` finds, as tables of plain arrays.

Signals are in one order throughout: the judged ones part by part, and then those that only serve
as partners.
"""

from typing import NamedTuple

from vgatewayd.diagnosis.features import Norms
from vgatewayd.diagnosis.forest import Forest
from vgatewayd.diagnosis.memory import Profile
from vgatewayd.diagnosis.recurrent import Recurrent
from vgatewayd.diagnosis.vehicle_network import VehicleNetwork
from vgatewayd.diagnosis.virtual import VirtualSensors
from vgatewayd.frames import Array

TWIN_CORRELATION = 0.95
BOTH, FORESTS, RECURRENT = range(3)  # whose evidence


class Classifiers(NamedTuple):
    forests: tuple[Forest, ...]  # one for each part
    recurrents: tuple[Recurrent, ...]  # shared by all signals; their log odds are averaged
    handicaps: Array  # [BOTH | FORESTS | RECURRENT], taken off the allowance for lasting errors
    quirks: Array  # [judged signal], taken off the evidence of one that is often odd when healthy
    caution: Array  # [judged signal], at least 1; its symptoms are divided by it


class Unseen(NamedTuple):
    """What a few drives may have failed to show, in standardised readings."""

    usual: Array  # [low | high, judged signal]; outside these, they showed little or nothing
    plausible: Array  # likewise, how far a healthy signal may go
    is_slow: Array  # [judged signal], whether one drive shows little of it
    inexperience: Array  # [1], from 0 with enough drives to 1 with hardly any

    @property
    def is_novice(self) -> bool:
        return bool(self.inexperience[0] > 0.5)


class Kin(NamedTuple):
    signals: Array  # [signal, k], those that move most like it; -1 is none
    correlations: Array  # [signal, k]


class Learned(NamedTuple):
    part_of: Array  # [signal]; -1 for one that is not judged
    profile: Profile
    sensors: VirtualSensors
    norms: Norms
    kin: Kin
    bands: Array  # [signal], how many spreads from the expected value hold most healthy readings
    classifiers: Classifiers
    thresholds: Array  # [3], of the evidence of BOTH, FORESTS and RECURRENT
    deciding: Array  # [1], which of those raises alarms
    vehicle: VehicleNetwork
    unseen: Unseen


class PaperLearned(NamedTuple):
    """The papers' own method: raw values in, real labels as targets."""

    part_of: Array
    mean: Array
    spread: Array
    forests: tuple[Forest, ...]
    recurrents: tuple[Recurrent, ...]  # each for a group of parts
    group_of: Array  # [part]
    vehicle: VehicleNetwork
