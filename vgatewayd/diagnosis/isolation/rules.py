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
from vgatewayd.diagnosis.model.snapshot import LOOSE_CORRELATION, Snapshot
from vgatewayd.diagnosis.model.virtual_sensors import BY_ALL_SIGNALS, BY_OTHER_PARTS
from vgatewayd.signals.roles import Origin, Quantity

_STILL_S, _PROVEN_STILL_S = 4.0, 15.0  # until a signal counts as stuck, and until that is proven
_HELD_S = 10.0  # until a pressure that jumped counts as holding
_CO_FAILING, _CO_FAILING_IF_CORRELATED = 2.5, 1.5  # errors, in healthy scales
_SMALLEST_FAULT = 0.05  # standard deviations; the classifiers learned none under twice this
_STUCK_ODDS = 4.0  # A stuck signal is the likelier culprit, since no other fault can freeze it.


class FailureMode(StrEnum):
    STUCK = "stuck"
    ERRATIC = "erratic"
    JUMP = "jump"
    DEVIATION = "deviation"  # It went wrong smoothly, as a real change would.


def culprit(snapshot: Snapshot, i: int) -> int | None:
    """The likeliest cause of the evidence against a signal: itself, or one of its neighbours."""

    def odds(j: int) -> float:
        is_stuck = failure_mode(snapshot, j) is FailureMode.STUCK
        return float(snapshot.odds[j] + _STUCK_ODDS * is_stuck)

    neighbours = snapshot.learned.calibration.norms.neighbours[i].tolist()
    found = max([i, *snapshot.usable(j for j in neighbours if j >= 0)], key=odds)
    return found if _looks_wrong(snapshot, found) and not is_vouched_for(snapshot, found) else None


def is_vouched_for(snapshot: Snapshot, i: int, predictor: int = BY_ALL_SIGNALS) -> bool:
    """Three road speeds that agree are right, whatever is predicted, so the fault is elsewhere."""
    if not _is_road_speed(snapshot, i):
        return False
    is_moving = snapshot.signals[i].role.unit.to_standard(snapshot.value(i)) > 1
    if is_moving and failure_mode(snapshot, i) is FailureMode.STUCK:
        return False  # They also agree when their common sender hangs.
    others = snapshot.usable(j for j in snapshot.correlated(i) if _is_road_speed(snapshot, j))
    apart = np.abs(snapshot.z_scores[others] - snapshot.z_scores[i])
    return len(others) > 1 and bool(apart.max() < abs(snapshot.gap(i, predictor)) / 4)


def _is_road_speed(snapshot: Snapshot, i: int) -> bool:
    return snapshot.signals[i].role.known.measures is Quantity.ROAD_SPEED


def _looks_wrong(snapshot: Snapshot, i: int) -> bool:
    """Whether a mechanic would see anything: a wrong reading, or a right one that misbehaves."""
    mode = failure_mode(snapshot, i)
    if mode is FailureMode.ERRATIC or (mode is FailureMode.STUCK and not _is_at_rest(snapshot, i)):
        return True
    predictor = usable_predictor(snapshot, i)
    if predictor is None or snapshot.is_as_expected(i, predictor):
        return False
    # The alarm rests on the prediction from all signals. Any other must show a lasting error too.
    has_lasted = predictor == BY_ALL_SIGNALS or abs(snapshot.residuals[i, residual.OUTSIDE_30]) > 1
    return has_lasted and abs(snapshot.gap(i, predictor)) > _SMALLEST_FAULT


def usable_predictor(snapshot: Snapshot, i: int) -> int | None:
    """A prediction that rests mostly on stand-ins for missing or faulty inputs tests nothing."""
    sensors, count = snapshot.learned.sensors, len(snapshot.signals)
    is_absent = snapshot.track.masked | np.isinf(snapshot.track.memory[count:, MOMENT])
    for predictor in BY_ALL_SIGNALS, BY_OTHER_PARTS:
        inputs = sensors.regressors[i, predictor]
        reliance = sensors.reliance[i, predictor, : len(inputs)] * (inputs >= 0)
        if reliance[is_absent[inputs]].sum() <= reliance.sum() / 2:
            return predictor
    return None


def failure_mode(snapshot: Snapshot, i: int) -> FailureMode:
    scaled, raw = snapshot.residuals[i], snapshot.track.state[i]
    should_have_moved = min(scaled[residual.STILL], scaled[residual.MISSED]) > 1
    if should_have_moved and raw[residual.STILL_S] >= _STILL_S:
        return FailureMode.STUCK
    if min(scaled[residual.ROUGH_4], scaled[residual.SURPRISE_15], scaled[residual.ZIGZAG_15]) > 1:
        return FailureMode.ERRATIC
    has_jumped = min(abs(scaled[residual.LEAP]), abs(scaled[residual.OWN_LEAP])) > 2
    if has_jumped and raw[residual.LEAP_KEPT] > 0.5:
        return FailureMode.JUMP
    return FailureMode.DEVIATION


def is_impossible(snapshot: Snapshot, i: int, mode: FailureMode, suspected_s: float) -> bool:
    """Whether only the sensor can behave like this."""
    raw, quantity = snapshot.track.state[i], snapshot.signals[i].quantity
    if mode is FailureMode.STUCK:
        # A real change may end in a standstill, so it must have been still since it went wrong.
        is_frozen = raw[residual.STILL_S] >= max(suspected_s, _PROVEN_STILL_S)
        return is_frozen and not _is_at_rest(snapshot, i)
    if mode is FailureMode.JUMP and snapshot.learned.profile.slow[i]:
        if quantity is Quantity.PRESSURE:
            # A leak that begins with a jump does not stop halfway.
            has_held = suspected_s > _HELD_S and abs(raw[residual.LEAP_KEPT] - 1) < 0.15
            return has_held and snapshot.value(i) > snapshot.expected(i)[0] / 2
        return quantity is Quantity.TEMPERATURE  # Heating and cooling take time.
    return mode is FailureMode.ERRATIC


def _is_at_rest(snapshot: Snapshot, i: int) -> bool:
    """A real change can end in a standstill, as a dead pump's does, or a fan's at full duty."""
    if snapshot.signals[i].quantity in (Quantity.TEMPERATURE, Quantity.ROAD_SPEED):
        return False
    profile = snapshot.learned.profile
    near = 3 * float(profile.quantum[i] * profile.std[i])
    lowest = max(snapshot.in_unit(i, profile.low[i]), 0)
    return is_saturated(snapshot, i) or -near <= snapshot.value(i) <= lowest + near


def is_commanded(snapshot: Snapshot, i: int) -> bool:
    """Such a signal is a control unit's answer to what it measures, and has no sensor to fail."""
    return snapshot.signals[i].role.origin is Origin.COMMANDED


def is_saturated(snapshot: Snapshot, i: int) -> bool:
    role = snapshot.signals[i].role
    is_percent = role.quantity is Quantity.PERCENT
    return is_percent and abs(role.unit.to_standard(snapshot.value(i)) - 100) < 1


def co_failing(snapshot: Snapshot, i: int) -> list[int]:
    """The signals of its part, and its redundant ones, that are wrong too, the worst first.

    They are tested against their range and against other parts, which this fault cannot sway.
    """
    part_of = snapshot.learned.part_of[: len(snapshot.excess)]
    outside = snapshot.residuals[: len(part_of), [residual.OUTSIDE_4, residual.OUTSIDE_SHIFT]]
    beyond = snapshot.track.state[: len(part_of), residual.BEYOND]
    wrong = np.maximum(np.abs(outside).min(axis=1), np.abs(beyond)) * snapshot.tested
    related, direction = part_of == part_of[i], outside[:, 0] + beyond
    for j, correlation in snapshot.correlated(i).items():
        related[j] = correlation * direction[i] * direction[j] > 0
    related[i] = False
    threshold = np.full(len(part_of), _CO_FAILING)
    threshold[list(snapshot.correlated(i, LOOSE_CORRELATION))] = _CO_FAILING_IF_CORRELATED
    found = np.flatnonzero(related & (wrong > threshold))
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
