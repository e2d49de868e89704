"""Which healthy signals contradict a wrong reading, so that its sensor must be at fault.

That clears the part, which is a bold verdict. So only what is known of a role counts here.
"""

import numpy as np

from vgatewayd.diagnosis.isolation.driveline import outrun_shaft
from vgatewayd.diagnosis.model import residuals as residual
from vgatewayd.diagnosis.model.snapshot import Snapshot
from vgatewayd.diagnosis.model.virtual_sensors import BY_ALL_SIGNALS
from vgatewayd.signals.roles import Quantity, Role

_TIGHT = 0.12  # of a signal's standard deviation: a virtual sensor that errs less can contradict it
_PLAIN = 6.0  # usual errors: a looser one can contradict a reading that is so far off
_HIDDEN_SLIP = 0.5  # of an engine speed's standard deviation; less may not show in its air and fuel
_SOFT_TYRE = 0.05  # the most that a puncture changes a wheel's speed
_FLAT_TYRE = 0.005  # less than an empty tyre changes it
_ROLLING_KMH = 10.0


def contradicting_signals(snapshot: Snapshot, i: int) -> list[int]:
    """Healthy signals that would have followed, had the change been real."""
    role, is_high = _role(snapshot, i), snapshot.residuals[i, residual.ERROR_8] > 0
    correlated = [
        j for j in snapshot.correlated(i, 0.5) if snapshot.tested[j] and not snapshot.masked[j]
    ]
    redundant = [j for j in snapshot.correlated(i) if j in correlated]
    if role.measures is Quantity.ROAD_SPEED:
        middle = np.mean(snapshot.expected(i))
        return redundant if abs(snapshot.value(i) - middle) > _SOFT_TYRE * abs(middle) else []
    gap = abs(snapshot.gap(i))
    if _may_fail_alone(role, is_high):
        return _rolling_wheel(snapshot, i) or [
            j for j in correlated if _are_redundant(role, _role(snapshot, j))
        ]
    alike = [j for j in redundant if _role(snapshot, j).measures is role.measures]
    if outrun_shaft(snapshot, i) is not None:
        return [j for j in correlated if j not in redundant] if gap > _HIDDEN_SLIP else []
    is_plain = snapshot.learned.sensors.error[i, BY_ALL_SIGNALS] < max(_TIGHT, gap / _PLAIN)
    return alike or (redundant or correlated if is_plain else [])


def _role(snapshot: Snapshot, i: int) -> Role:
    return snapshot.signals[i].role.known


def _rolling_wheel(snapshot: Snapshot, i: int) -> list[int]:
    """The speed of a tyre that reads empty, if it rolls as the others do: a flat one is smaller."""
    tyre = _role(snapshot, i)
    if (
        not (_is_tyre_pressure(tyre) and tyre.position)
        or snapshot.value(i) > snapshot.expected(i)[0] / 4
    ):
        return []
    return [
        j
        for j in np.flatnonzero(snapshot.tested).tolist()
        if (wheel := _role(snapshot, j)).measures is Quantity.ROAD_SPEED
        and wheel.position == tyre.position
        and wheel.unit.to_standard(snapshot.value(j)) > _ROLLING_KMH
        and abs(snapshot.gap(j)) * snapshot.learned.profile.std[j] < _FLAT_TYRE * snapshot.value(j)
    ]


def _may_fail_alone(role: Role, is_high: bool) -> bool:
    """A leak, a blockage, friction, or a broken or chafed wire can show in one signal alone."""
    return {
        Quantity.TEMPERATURE: is_high,
        Quantity.VOLTAGE: not is_high,
        Quantity.CURRENT: True,
        Quantity.PRESSURE: not (is_high and _is_tyre_pressure(role)),
    }.get(role.measures, False)


def _is_tyre_pressure(role: Role) -> bool:
    return role.measures is Quantity.PRESSURE and role.part == "tyres"


def _are_redundant(one: Role, other: Role) -> bool:
    """No correlation shows it: two tyres' pressures are alike too, while both tyres are sound."""
    return bool(one.redundancy_group) and one.redundancy_group == other.redundancy_group
