"""Sensor or part? The rules that decide, once a signal is known to be wrong.

A sensor is blamed only if no real change could look like this, or if independent signals would
have followed a real change and did not. A part is blamed if several signals are unhealthy
together. Anything else stays undecided.
"""

from collections import Counter
from enum import StrEnum

import numpy as np

from vgatewayd.diagnosis.isolation.driveline import outrun_shaft
from vgatewayd.diagnosis.model import residuals as residual
from vgatewayd.diagnosis.model.inputs import MOMENT
from vgatewayd.diagnosis.model.snapshot import Snapshot
from vgatewayd.diagnosis.model.virtual_sensors import BY_ALL_SIGNALS, BY_OTHER_PARTS
from vgatewayd.signals.roles import Origin, Quantity

_PROVEN_STILL_S = 15.0
_SMALLEST_FAULT = 0.05  # standard deviations; the classifiers learned none under twice this
_STUCK_ODDS = 4.0  # No fault in another signal makes this one stand still.


class FailureMode(StrEnum):
    STUCK = "stuck"
    ERRATIC = "erratic"
    JUMP = "jump"
    DEVIATION = "deviation"  # smoothly, as a real change would be


def culprit(snapshot: Snapshot, i: int) -> int | None:
    """The likeliest cause of the evidence against a signal: itself, or one of its neighbours."""
    near = [j for j in snapshot.learned.calibration.norms.neighbours[i].tolist() if j >= 0]
    able = [j for j in near if snapshot.tested[j] and not snapshot.masked[j]]
    found = max(
        [i, *able],
        key=lambda j: (
            snapshot.odds[j] + _STUCK_ODDS * (failure_mode(snapshot, j) is FailureMode.STUCK)
        ),
    )
    return None if is_vouched_for(snapshot, found) or not _shows(snapshot, found) else found


def is_vouched_for(snapshot: Snapshot, i: int, prediction: int = BY_ALL_SIGNALS) -> bool:
    """Road speeds that all agree are right, whatever the engine says: the fault is elsewhere."""
    if snapshot.signals[i].quantity is not Quantity.ROAD_SPEED:
        return False
    is_moving = snapshot.signals[i].role.unit.to_standard(snapshot.value(i)) > 1
    if is_moving and failure_mode(snapshot, i) is FailureMode.STUCK:  # Their one sender may hang.
        return False
    redundant = [
        j for j in snapshot.correlated(i) if snapshot.signals[j].quantity is Quantity.ROAD_SPEED
    ]
    apart = np.abs(snapshot.z_scores[redundant] - snapshot.z_scores[i])[
        (snapshot.tested & ~snapshot.masked)[redundant]
    ]
    return len(apart) > 1 and bool(apart.max() < abs(snapshot.gap(i, prediction)) / 4)


def _shows(snapshot: Snapshot, i: int) -> bool:
    """Whether a mechanic would see anything: a wrong reading, or a right one that misbehaves."""
    mode = failure_mode(snapshot, i)
    has_stuck = mode is FailureMode.STUCK and not _is_at_rest(snapshot, i)
    predictor = usable_predictor(snapshot, i)
    is_off = (
        predictor is not None
        and abs(snapshot.gap(i, predictor)) > _SMALLEST_FAULT
        and not snapshot.is_as_expected(i, predictor)
    )
    if (
        predictor == BY_OTHER_PARTS
    ):  # The score came from the other one, and so vouches for nothing.
        is_off &= bool(abs(snapshot.residuals[i, residual.OUTSIDE_30]) > 1)
    return has_stuck or mode is FailureMode.ERRATIC or is_off


def usable_predictor(snapshot: Snapshot, i: int) -> int | None:
    """A prediction that rests mostly on stand-ins for missing or faulty inputs tests nothing."""
    sensors, count = snapshot.learned.sensors, len(snapshot.signals)
    is_absent = snapshot.track.masked | np.isinf(snapshot.track.memory[count:, MOMENT])
    for kind in BY_ALL_SIGNALS, BY_OTHER_PARTS:
        inputs = sensors.regressors[i, kind]
        reliance = sensors.reliance[i, kind, : len(inputs)] * (inputs >= 0)
        if reliance[is_absent[inputs]].sum() <= reliance.sum() / 2:
            return kind
    return None


def failure_mode(snapshot: Snapshot, i: int) -> FailureMode:
    now, raw = snapshot.residuals[i], snapshot.track.state[i]
    if raw[residual.STILL_S] >= 4 and min(now[residual.STILL], now[residual.MISSED]) > 1:
        return FailureMode.STUCK
    if min(now[residual.ROUGH_4], now[residual.SURPRISE_15], now[residual.ZIGZAG_15]) > 1:
        return FailureMode.ERRATIC
    has_leapt = min(abs(now[residual.LEAP]), abs(now[residual.OWN_LEAP])) > 2
    return (
        FailureMode.JUMP if has_leapt and raw[residual.LEAP_KEPT] > 0.5 else FailureMode.DEVIATION
    )


def is_impossible(snapshot: Snapshot, i: int, mode: FailureMode, suspected_s: float) -> bool:
    """Whether only the sensor can behave like this."""
    profile, quantity = snapshot.learned.profile, snapshot.signals[i].quantity
    if mode is FailureMode.JUMP and profile.slow[i]:
        # Heat takes time, and a leak that begins with a leap does not stop halfway.
        has_held = suspected_s > 10 and abs(snapshot.track.state[i, residual.LEAP_KEPT] - 1) < 0.15
        is_halfway = (
            quantity is Quantity.PRESSURE and snapshot.value(i) > snapshot.expected(i)[0] / 2
        )
        return quantity is Quantity.TEMPERATURE or (has_held and is_halfway)
    if mode is FailureMode.STUCK:
        still_s = snapshot.track.state[i, residual.STILL_S]
        return not _is_at_rest(snapshot, i) and still_s >= max(suspected_s, _PROVEN_STILL_S)
    return mode is FailureMode.ERRATIC


def _is_at_rest(snapshot: Snapshot, i: int) -> bool:
    """A real change can end in a standstill, as a dead pump's does, or a fan's at full duty."""
    profile = snapshot.learned.profile
    near = 3 * float(profile.quantum[i] * profile.std[i])
    if is_saturated(snapshot, i):
        return True
    can_rest = snapshot.signals[i].quantity not in (Quantity.TEMPERATURE, Quantity.ROAD_SPEED)
    return (
        can_rest
        and -near <= snapshot.value(i) <= max(snapshot.in_unit(i, profile.low[i]), 0) + near
    )


def is_commanded(snapshot: Snapshot, i: int) -> bool:
    """Such a signal is a control unit's answer to what it measures, and has no sensor to fail."""
    return snapshot.signals[i].role.origin is Origin.COMMANDED


def is_saturated(snapshot: Snapshot, i: int) -> bool:
    role = snapshot.signals[i].role
    return (
        role.quantity is Quantity.PERCENT
        and abs(role.unit.to_standard(snapshot.value(i)) - 100) < 1
    )


def co_failing(snapshot: Snapshot, i: int) -> list[int]:
    """The signals of its part, and its redundant ones, that are wrong too, the worst first.

    They are tested against their range and against other parts, which this fault cannot sway.
    """
    part_of = snapshot.learned.part_of[: len(snapshot.excess)]
    outside = snapshot.residuals[: len(part_of), [residual.OUTSIDE_4, residual.OUTSIDE_SHIFT]]
    beyond = snapshot.track.state[: len(part_of), residual.BEYOND]
    wrong = np.maximum(np.abs(outside).min(axis=1), np.abs(beyond)) * snapshot.tested
    related, lean = part_of == part_of[i], outside[:, 0] + beyond
    for j, correlation in snapshot.correlated(i).items():
        related[j] = correlation * lean[i] * lean[j] > 0
    related[i] = False
    alike = np.zeros(len(part_of), bool)
    alike[list(snapshot.correlated(i, 0.5))] = True
    found = np.flatnonzero(related & (wrong > np.where(alike, 1.5, 2.5)))
    worst_first = found[np.argsort(-wrong[found], kind="stable")].tolist()
    return [j for j in worst_first if not is_vouched_for(snapshot, j, BY_OTHER_PARTS)]


def source(snapshot: Snapshot, signals: list[int]) -> int:
    """The part that holds most of a fault's signals, counting their redundant ones too."""
    for i in signals:
        if (shaft := outrun_shaft(snapshot, i)) is not None:
            return int(snapshot.learned.part_of[shaft])
    redundant = {
        j
        for i in signals
        for j in snapshot.correlated(i)
        if snapshot.signals[j].quantity is snapshot.signals[i].quantity
    }
    parts = snapshot.learned.part_of[signals].tolist()
    votes = Counter(parts + snapshot.learned.part_of[sorted(redundant)].tolist())
    return max(parts, key=votes.__getitem__)
