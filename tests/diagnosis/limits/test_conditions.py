import pytest

from tests.support.steps import windows
from vgatewayd.diagnosis.limits.conditions import Conditions
from vgatewayd.diagnosis.limits.table import When
from vgatewayd.signals.roles import Quantity, Role, unit_of
from vgatewayd.signals.signal import Signal

RPM = unit_of("rpm")
KNOWN = Role(Quantity.ENGINE_SPEED, RPM)
GUESSED = Role(Quantity.ENGINE_SPEED, RPM, guessed=frozenset({"quantity"}))
WHEEL = Role(Quantity.ROAD_SPEED, unit_of("km/h"))
SHAFT = Role(Quantity.ROTATION, RPM)


def holding(*readings):
    """The conditions that hold after 20 s of steady readings, each a role and a value."""
    conditions = Conditions()
    for column, (role, _) in enumerate(readings):
        conditions.consider(column, Signal(f"M.S{column}", role=role))
    found = conditions.advance(windows(0, [[value for _, value in readings]] * 40))
    return {when for when, holds in found.items() if holds[-1]} - {When.ALWAYS}


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(KNOWN, 0)], set()),
        ([(KNOWN, 0), (SHAFT, 900)], set()),
        ([(KNOWN, 900)], {When.UNLESS_STOPPED, When.RUNNING}),
        ([(GUESSED, 0)], set()),
        ([(SHAFT, 0), (SHAFT, 0)], set()),
        ([(SHAFT, 0)], {When.UNLESS_STOPPED}),
        ([(GUESSED, 0), (WHEEL, 50)], {When.UNLESS_STOPPED, When.MOVING}),
        ([(GUESSED, 0), (SHAFT, 900)], {When.UNLESS_STOPPED, When.RUNNING}),
        ([(SHAFT, 0), (SHAFT, 900)], {When.UNLESS_STOPPED, When.RUNNING}),
        (
            [(Role(Quantity.ENGINE_SPEED, unit_of("rad/s")), 90)],
            {When.UNLESS_STOPPED, When.RUNNING},
        ),
    ],
)
def test_a_name_switches_no_limit_off_while_anything_turns(readings, expected):
    assert holding(*readings) == expected


@pytest.mark.parametrize(("unit", "moving"), [("km/h", False), ("mph", True), ("m/s", True)])
def test_moving_is_the_same_speed_in_any_unit(unit, moving):
    assert (When.MOVING in holding((Role(Quantity.ROAD_SPEED, unit_of(unit)), 8))) == moving
