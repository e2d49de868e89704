"""What holds of the verdicts for any readings."""

from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.snapshots import (
    AIR_FLOW,
    COOLANT,
    CURRENT,
    ENGINE,
    FAN,
    OIL,
    OIL_PRESSURE,
    SHAFT,
    SUPPLY,
    TYRES,
    VOLTAGE,
    WHEELS,
    verdicts,
)
from vgatewayd.signals.roles import Origin, Quantity

SYSTEMS = [
    [COOLANT, OIL, FAN],
    [ENGINE, SHAFT, AIR_FLOW, OIL_PRESSURE],
    [VOLTAGE, SUPPLY, CURRENT],
    [*TYRES, *WHEELS],
]
# Each unit's other one, with the scale and the offset that lead to it.
OTHER_UNITS = {
    "degC": ("degF", 1.8, 32),
    "kPa": ("bar", 0.01, 0),
    "km/h": ("m/s", 1 / 3.6, 0),
    "V": ("mV", 1000, 0),
}
SECONDS = 34  # Every move between the locations takes less.


@st.composite
def systems(draw):
    """Signals that belong together. Some err alike, and one may misbehave as well."""
    readings, size = [], draw(st.sampled_from([-2.9, -1.1, -0.23, 0.23, 0.43, 1.1, 2.9]))
    for each in draw(st.sampled_from(SYSTEMS)):
        wrong = each.reads(each.expected + size * each.std, alarm=draw(st.booleans()))
        readings.append(draw(st.sampled_from([each, wrong])))
    k = draw(st.integers(0, len(readings) - 1))
    one = readings[k]
    jumped, empty = one.jumped(one.expected + size * one.std), one.reads(0)
    readings[k] = draw(st.sampled_from([one, one.frozen(), one.erratic(), jumped, empty]))
    return readings


@st.composite
def guessed_systems(draw):
    """With any of the guesses that a name can give, right or wrong, and nothing stated."""
    readings = []
    for each in draw(systems()):
        guesses = [{}, each.stated, {"part": "tyres", "position": "axle 0"}]
        guesses += [{"origin": Origin.COMMANDED}]
        guesses += [{"quantity": Quantity.ENGINE_SPEED}] * (each.unit == "rpm")
        readings.append(each.but(stated={}, guessed=draw(st.sampled_from(guesses))))
    return readings


def boldness(found):
    """Whether there is a fault, whether one is decided, and the sensors that are blamed."""
    locations = {location for location, *_ in found}
    claims = {suspects[0] for location, _, *suspects in found if location == "sensor"}
    return claims | {"fault" for _ in found} | {"decided" for _ in locations - {"sensor or part"}}


@given(guessed_systems())
@example([wheel.reads(80).but(guessed={"origin": Origin.COMMANDED}) for wheel in WHEELS])
def test_a_guessed_role_never_gives_a_bolder_verdict_than_no_role(readings):
    plain = [each.but(guessed={}) for each in readings]
    assert boldness(verdicts(SECONDS, *readings)) <= boldness(verdicts(SECONDS, *plain))


def in_other_unit(reading):
    unit, scale, offset = OTHER_UNITS.get(reading.unit, (reading.unit, 1, 0))
    values = {name: getattr(reading, name) * scale + offset for name in ("low", "high", "expected")}
    return reading.but(unit=unit, error=reading.error * scale, **values)


@given(systems())
def test_units_change_no_verdict(readings):
    assert verdicts(SECONDS, *map(in_other_unit, readings)) == verdicts(SECONDS, *readings)


@given(systems())
def test_a_signal_is_in_one_fault_at_most_and_only_a_parts_fault_has_several(readings):
    found = verdicts(SECONDS, *readings)
    names = [name for _, _, *suspects in found for name in suspects]
    assert len(names) == len(set(names))
    assert all((len(suspects) > 1) == (location == "part") for location, _, *suspects in found)


@given(systems())
def test_nothing_opens_without_an_alarm(readings):
    assert verdicts(4, *(each.but(has_alarm=False) for each in readings)) == []


@given(
    st.sampled_from([(COOLANT, 1), (VOLTAGE, -1), (CURRENT, 1), (CURRENT, -1), (OIL_PRESSURE, -1)]),
    st.floats(0.2, 10),
)
def test_a_smooth_change_that_can_be_real_alone_never_clears_its_part(change, size):
    wrong, sign = change
    others = [each for system in SYSTEMS for each in system if each is not wrong]
    found = verdicts(SECONDS, wrong.reads(wrong.expected + sign * size * wrong.std), *others)
    assert found == [("sensor or part", wrong.part, wrong.name)]
