"""How far a few drives can be trusted.

The folds show only how these drives differ from each other. With few of them, another day brings
what none did: a cold start, headlamps, a hill. So such a model's calibration leans on a prior, and
it takes a plausible reading that it never saw as new conditions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import Profile
from vgatewayd.diagnosis.model.learned import Unseen
from vgatewayd.diagnosis.model.needs import GOOD_DRIVES
from vgatewayd.diagnosis.model.readings import PAUSE_S, VALUE
from vgatewayd.learning.data.segments import Segment, hours_of
from vgatewayd.learning.models.profile import SETTLED
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.signal import Signal

_STOP_S = 3600.0  # After a shorter stop, it is the same drive in the same weather.
_SHORTEST_H, _LONGEST_H = 0.2, 2.0  # Shorter drives count as less than one, longer ones as more.
_FEWEST_DRIVES = 2  # With these, the prior has all the weight.
_RARE = 0.02
_RESTING = 0.2  # of its size or range: a signal that mostly stays within this has hardly been tried
_COLDER, _WARMER = 100.0, 25.0  # °C
_VOLTAGE_SHARE, _PRESSURE_SHARE = 0.05, 0.15  # of the reading, by which weather and load move it
_ANY = 1e9


def count_drives(segments: Sequence[Segment]) -> int:
    """However they are split into logs."""
    ends = np.array([segment.ends[-1] for segment in segments])
    stops = (segment.start - ends for segment in segments)
    count = sum(not ((stop > -PAUSE_S) & (stop < _STOP_S)).any() for stop in stops)
    hours = hours_of(segments)
    return max(round(min(max(count, hours / _LONGEST_H), hours / _SHORTEST_H)), 1)


def find_unseen(
    segments: Sequence[Segment], signals: Sequence[Signal], profile: Profile, drives: int
) -> Unseen:
    lacking = math.log(GOOD_DRIVES / drives) / math.log(GOOD_DRIVES / _FEWEST_DRIVES)
    inexperience = np.array([lacking], np.float32).clip(0, 1)
    usual, plausible, is_slow = [], [], []
    for i in np.flatnonzero(profile.tested).tolist():
        mean, std, quantity = profile.mean[i], profile.std[i], _known_quantity(signals[i])
        values = np.concatenate([segment.readings[SETTLED:, i, VALUE] for segment in segments])
        common = (np.nanquantile(values, [_RARE, 1 - _RARE]) - mean) / std
        learned = np.array([profile.low[i], profile.high[i]])
        width, span, size = np.ptp(common), np.ptp(learned), abs(mean / std)
        has_rested = width <= _RESTING * max(size, span)
        unit = signals[i].role.unit
        leeway = _leeway(quantity, has_rested, *unit.to_standard(learned * std + mean))
        below, above = unit.difference_from_standard(np.array(leeway))
        usual.append((common + np.array([-width, width])).clip(*learned))
        reach = learned + inexperience * np.array([-below, above]) / std
        plausible.append(reach.clip(*_off_the_rails(signals[i], profile, i)))
        is_slow.append(bool(profile.slow[i] or has_rested or quantity is Quantity.TEMPERATURE))
    usual_z_scores, plausible_z_scores = np.array([usual, plausible], np.float32).mT
    return Unseen(usual_z_scores, plausible_z_scores, np.array(is_slow), inexperience)


def _known_quantity(signal: Signal) -> Quantity:
    """A guess from the name must not narrow what is plausible."""
    return replace(signal, role=signal.role.known).quantity


def _off_the_rails(signal: Signal, profile: Profile, i: int) -> Array:
    """The levels just inside the ends of its bits, where a broken wire puts it. 0 may be rest."""
    rails = (np.array([signal.lowest, signal.highest]) - profile.mean[i]) / profile.std[i]
    can_rest = signal.lowest == 0 and signal.quantity is not Quantity.TEMPERATURE
    return rails + profile.quantum[i] / 2 * np.array([-1 if can_rest else 1, -1])


def _leeway(quantity: Quantity, has_rested: bool, low: float, high: float) -> tuple[float, float]:
    """How far below and above its learned range a healthy signal may be on another day.

    All is in the quantity's standard unit.
    """
    span = high - low
    if quantity is Quantity.TEMPERATURE:
        return _COLDER, max(_WARMER, span / 2)
    if quantity is Quantity.VOLTAGE:
        return _VOLTAGE_SHARE * abs(low), _VOLTAGE_SHARE * abs(high)
    if quantity is Quantity.PRESSURE:  # Cold and load raise it much, but only a leak lowers it so.
        return max(_PRESSURE_SHARE * abs(low), span / 10), max(_PRESSURE_SHARE * high, span / 2)
    # One that has stayed near one value may have other modes, as a lamp's current has.
    return (_ANY if has_rested else span,) * 2
