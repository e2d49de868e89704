"""Which healthy signals contradict a wrong reading, so that its sensor must be at fault."""

import numpy as np

from vgatewayd.diagnosis import symptoms as symptom
from vgatewayd.diagnosis.blame import outrun_shaft
from vgatewayd.diagnosis.parts import part_by_name
from vgatewayd.diagnosis.view import View
from vgatewayd.diagnosis.virtual import BY_PARTNERS
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.roles.names import words
from vgatewayd.signals.signal import Signal

_PLACES = {"front", "rear", "left", "right", "fl", "fr", "rl", "rr", "lf", "rf", "lr", "l", "r"}
_TIGHT = 0.12  # of a signal's spread: a virtual sensor that errs less can contradict it
_PLAIN = 6.0  # usual errors: a looser one can contradict a reading that is so far off
_HIDDEN_SLIP = 0.5  # of an engine speed's spread; less may not show in its air and fuel
_AKIN = 0.98  # the correlation of two readings of one thing; a hot spot can fool any less
_SOFT_TYRE = 0.05  # the most that a puncture changes a wheel's speed
_FLAT_TYRE = 0.005  # less than an empty tyre changes it
_ROLLING = 10.0  # km/h or mph


def witnesses_against(view: View, i: int) -> list[int]:
    """Healthy signals that would have followed, had the change been real."""
    signal, is_high = view.signals[i], view.symptoms[i, symptom.ERROR_8] > 0
    kin = [j for j in view.kin(i, 0.5) if view.judged[j] and not view.masked[j]]
    twins = [j for j in view.kin(i) if j in kin]
    if signal.quantity is Quantity.ROAD_SPEED:
        middle = np.mean(view.expected(i))
        return twins if abs(view.value(i) - middle) > _SOFT_TYRE * abs(middle) else []
    gap = abs(view.gap(i))
    if _may_fail_alone(signal, is_high):
        if wheel := _rolling_wheel(view, i):
            return wheel
        part_of, is_shared = view.learned.part_of, signal.quantity is Quantity.VOLTAGE
        near = [
            j for j in view.kin(i, _AKIN) if j in kin and (is_shared or part_of[j] == part_of[i])
        ]
        return [j for j in near if _measures_the_same(signal, view.signals[j])]
    alike = [j for j in twins if view.signals[j].quantity is signal.quantity]
    if outrun_shaft(view, i) is not None:
        return [j for j in kin if j not in twins] if gap > _HIDDEN_SLIP else []
    is_plain = view.learned.sensors.error[i, BY_PARTNERS] < max(_TIGHT, gap / _PLAIN)
    return alike or (twins or kin if is_plain else [])


def _rolling_wheel(view: View, i: int) -> list[int]:
    """The speed of a tyre that reads empty, if it rolls as the others do: a flat one is smaller."""
    place = _place(view.signals[i])
    if view.signals[i].quantity is not Quantity.PRESSURE or not place:
        return []
    if part_by_name(view.signals[i]) != "tyres" or view.value(i) > view.expected(i)[0] / 4:
        return []
    return [
        j
        for j, signal in enumerate(view.signals[: len(view.judged)])
        if signal.quantity is Quantity.ROAD_SPEED and _place(signal) == place and view.judged[j]
        if view.value(j) > _ROLLING
        and abs(view.gap(j)) * view.learned.profile.spread[j] < _FLAT_TYRE * view.value(j)
    ]


def _place(signal: Signal) -> set[str]:
    return _PLACES & set(words(signal.name).split())


def _may_fail_alone(signal: Signal, is_high: bool) -> bool:
    """A leak, a blockage, friction, or a broken or chafed wire can show in one signal alone."""
    return {
        Quantity.TEMPERATURE: is_high,
        Quantity.VOLTAGE: not is_high,
        Quantity.CURRENT: True,
        Quantity.PRESSURE: not is_high or part_by_name(signal) != "tyres",
    }.get(signal.quantity, False)


def _measures_the_same(one: Signal, other: Signal) -> bool:
    """Not so two tyres' pressures, however alike they are while both tyres are sound."""
    differing = set(words(one.name).split()) ^ set(words(other.name).split())
    is_elsewhere = any(word in _PLACES or word.isdigit() for word in differing)
    return one.quantity is other.quantity and not is_elsewhere
