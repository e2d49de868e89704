from vgatewayd.signals.parts import group_signals
from vgatewayd.signals.roles import Role
from vgatewayd.signals.signal import Signal


def test_only_public_sensors_are_grouped():
    signals = [
        Signal("A.CoolantTemp", role=Role(part="motor")),
        Signal("A.Counter", role=Role(part="motor"), is_sensor=False),
        Signal("A.Latitude", role=Role(part="gps", private=True)),
    ]
    assert group_signals(signals) == {"motor": ("A.CoolantTemp",)}
