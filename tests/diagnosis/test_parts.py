import pytest

from vgatewayd.diagnosis.parts import group_signals
from vgatewayd.signals.roles import Role
from vgatewayd.signals.signal import Signal


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("Engine.CoolantTemp", "cooling"),
        ("WHEEL_SPEEDS.WHEEL_SPEED_FL", "wheels"),
        ("Powertrain.TransOilTemp", "transmission"),
        ("body:BrakeData.Value3", "brakes"),
        ("Spoiler.Angle", "Spoiler"),
    ],
)
def test_a_signal_is_grouped_by_its_name_and_then_by_its_message(name, part):
    assert group_signals([Signal(name)]) == {part: (name,)}


def test_the_dbc_has_the_last_word_and_only_public_sensors_are_grouped():
    signals = [
        Signal("A.CoolantTemp", role=Role(part="motor")),
        Signal("A.Counter", is_sensor=False),
        Signal("A.Latitude", role=Role(private=True)),
    ]
    assert group_signals(signals) == {"motor": ("A.CoolantTemp",)}
