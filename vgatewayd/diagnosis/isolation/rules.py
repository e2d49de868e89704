"""Sensor or part? The rules that decide, once a signal is known to be wrong.

A sensor is blamed only if no real change could look like this, or if independent signals would
have followed a real change and did not. A part is blamed if several signals are unhealthy
together. Anything else stays undecided.
"""

from collections import Counter
from enum import StrEnum

import numpy as np

from vgatewayd.diagnosis.isolation.driveline import outrun_shaft
from vgatewayd.diagnosis.model import residuals as symptom
from vgatewayd.diagnosis.model.inputs import MOMENT
from vgatewayd.diagnosis.model.snapshot import View
from vgatewayd.diagnosis.model.virtual_sensors import BY_OUTSIDERS, BY_PARTNERS
from vgatewayd.signals.roles import Origin, Quantity

_PROVEN_STILL_S = 15.0
_SMALLEST_FAULT = 0.05  # standard deviations; the classifiers learned none under twice this
_FROZEN_ODDS = 4.0  # No fault in another signal makes this one stand still.


class Manner(StrEnum):
    FROZEN = "frozen"
    ERRATIC = "erratic"
    LEAPT = "leapt"
    ASTRAY = "astray"  # smoothly, as a real change would be


def culprit(view: View, i: int) -> int | None:
    """The likeliest cause of the evidence against a signal: itself, or one of its neighbours."""
    near = [j for j in view.learned.calibration.norms.neighbours[i].tolist() if j >= 0]
    able = [j for j in near if view.judged[j] and not view.masked[j]]
    found = max(
        [i, *able],
        key=lambda j: view.odds[j] + _FROZEN_ODDS * (manner_of(view, j) is Manner.FROZEN),
    )
    return None if is_vouched_for(view, found) or not _shows(view, found) else found


def is_vouched_for(view: View, i: int, opinion: int = BY_PARTNERS) -> bool:
    """Road speeds that all agree are right, whatever the engine says: the fault is elsewhere."""
    if view.signals[i].quantity is not Quantity.ROAD_SPEED:
        return False
    is_moving = view.signals[i].role.unit.to_standard(view.value(i)) > 1
    if is_moving and manner_of(view, i) is Manner.FROZEN:  # Their one sender may hang.
        return False
    twins = [j for j in view.kin(i) if view.signals[j].quantity is Quantity.ROAD_SPEED]
    apart = np.abs(view.levels[twins] - view.levels[i])[(view.judged & ~view.masked)[twins]]
    return len(apart) > 1 and bool(apart.max() < abs(view.gap(i, opinion)) / 4)


def _shows(view: View, i: int) -> bool:
    """Whether a mechanic would see anything: a wrong reading, or a right one that misbehaves."""
    manner = manner_of(view, i)
    has_stuck = manner is Manner.FROZEN and not _is_at_rest(view, i)
    predictor = usable_predictor(view, i)
    is_off = (
        predictor is not None
        and abs(view.gap(i, predictor)) > _SMALLEST_FAULT
        and not view.is_as_expected(i, predictor)
    )
    if predictor == BY_OUTSIDERS:  # The score came from the other one, and so vouches for nothing.
        is_off &= bool(abs(view.symptoms[i, symptom.OUTSIDE_30]) > 1)
    return has_stuck or manner is Manner.ERRATIC or is_off


def usable_predictor(view: View, i: int) -> int | None:
    """A prediction that rests mostly on stand-ins for missing or faulty inputs tests nothing."""
    sensors, count = view.learned.sensors, len(view.signals)
    is_absent = view.track.masked | np.isinf(view.track.memory[count:, MOMENT])
    for kind in BY_PARTNERS, BY_OUTSIDERS:
        inputs = sensors.partners[i, kind]
        reliance = sensors.reliance[i, kind, : len(inputs)] * (inputs >= 0)
        if reliance[is_absent[inputs]].sum() <= reliance.sum() / 2:
            return kind
    return None


def manner_of(view: View, i: int) -> Manner:
    now, raw = view.symptoms[i], view.track.state[i]
    if raw[symptom.STILL_S] >= 4 and min(now[symptom.STILL], now[symptom.MISSED]) > 1:
        return Manner.FROZEN
    if min(now[symptom.ROUGH_4], now[symptom.SURPRISE_15], now[symptom.ZIGZAG_15]) > 1:
        return Manner.ERRATIC
    has_leapt = min(abs(now[symptom.LEAP]), abs(now[symptom.OWN_LEAP])) > 2
    return Manner.LEAPT if has_leapt and raw[symptom.LEAP_KEPT] > 0.5 else Manner.ASTRAY


def is_impossible(view: View, i: int, manner: Manner, suspected_s: float) -> bool:
    """Whether only the sensor can behave like this."""
    profile, quantity = view.learned.profile, view.signals[i].quantity
    if manner is Manner.LEAPT and profile.slow[i]:
        # Heat takes time, and a leak that begins with a leap does not stop halfway.
        has_held = suspected_s > 10 and abs(view.track.state[i, symptom.LEAP_KEPT] - 1) < 0.15
        is_halfway = quantity is Quantity.PRESSURE and view.value(i) > view.expected(i)[0] / 2
        return quantity is Quantity.TEMPERATURE or (has_held and is_halfway)
    if manner is Manner.FROZEN:
        still_s = view.track.state[i, symptom.STILL_S]
        return not _is_at_rest(view, i) and still_s >= max(suspected_s, _PROVEN_STILL_S)
    return manner is Manner.ERRATIC


def _is_at_rest(view: View, i: int) -> bool:
    """A real change can end in a standstill, as a dead pump's does, or a fan's at full duty."""
    profile = view.learned.profile
    near = 3 * float(profile.quantum[i] * profile.spread[i])
    if is_saturated(view, i):
        return True
    can_rest = view.signals[i].quantity not in (Quantity.TEMPERATURE, Quantity.ROAD_SPEED)
    return can_rest and -near <= view.value(i) <= max(view.in_unit(i, profile.low[i]), 0) + near


def is_commanded(view: View, i: int) -> bool:
    """Such a signal is a control unit's answer to what it measures, and has no sensor to fail."""
    return view.signals[i].role.origin is Origin.COMMANDED


def is_saturated(view: View, i: int) -> bool:
    role = view.signals[i].role
    return role.quantity is Quantity.PERCENT and abs(role.unit.to_standard(view.value(i)) - 100) < 1


def company(view: View, i: int) -> list[int]:
    """Its twins and the signals of its part that are wrong in their own right, the worst first.

    That is by outsiders' opinion, which a fault in this signal cannot sway, or by their range.
    """
    part_of = view.learned.part_of[: len(view.excess)]
    outside = view.symptoms[: len(part_of), [symptom.OUTSIDE_4, symptom.OUTSIDE_SHIFT]]
    beyond = view.track.state[: len(part_of), symptom.BEYOND]
    wrong = np.maximum(np.abs(outside).min(axis=1), np.abs(beyond)) * view.judged
    related, lean = part_of == part_of[i], outside[:, 0] + beyond
    for j, correlation in view.kin(i).items():
        related[j] = correlation * lean[i] * lean[j] > 0
    related[i] = False
    alike = np.zeros(len(part_of), bool)
    alike[list(view.kin(i, 0.5))] = True
    found = np.flatnonzero(related & (wrong > np.where(alike, 1.5, 2.5)))
    worst_first = found[np.argsort(-wrong[found], kind="stable")].tolist()
    return [j for j in worst_first if not is_vouched_for(view, j, BY_OUTSIDERS)]


def source(view: View, signals: list[int]) -> int:
    """The part that a fault comes from: the one with most of its signals and their twins."""
    for i in signals:
        if (shaft := outrun_shaft(view, i)) is not None:
            return int(view.learned.part_of[shaft])
    twins = {
        j
        for i in signals
        for j in view.kin(i)
        if view.signals[j].quantity is view.signals[i].quantity
    }
    parts = view.learned.part_of[signals].tolist()
    votes = Counter(parts + view.learned.part_of[sorted(twins)].tolist())
    return max(parts, key=votes.__getitem__)
