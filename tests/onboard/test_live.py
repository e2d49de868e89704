"""The daemon against the simulated vehicle, on a socket bus."""

import threading
from contextlib import contextmanager, suppress

import pytest

from tests.support.onboard import running_daemon
from vgatewayd.core.frames import NO_FRAMES
from vgatewayd.simulation.drive import DBC, simulate_drive
from vgatewayd.simulation.ecus import loopback
from vgatewayd.simulation.faults import DeadNode, Failure, SensorFault
from vgatewayd.simulation.player import Player, listen

pytestmark = pytest.mark.slow


@contextmanager
def playing(player, path):
    def play():
        with listener.accept()[0] as connection, suppress(ConnectionError):
            player.play(connection)

    with listen(path) as listener:
        threading.Thread(target=play, daemon=True).start()
        yield {"interface": "socket", "channel": str(path)}


def test_one_loopback_is_answered_and_one_times_out(tmp_path, wait_for):
    unplugged = SensorFault(2.0, "EngineHeat.CoolantTemp", Failure.UNPLUGGED)
    drive = simulate_drive(0, 200, [unplugged, DeadNode(7.0, "SteeringEcu")])
    probes = [
        {"bus": "car", "node": node, "request_id": request, "response_id": response}
        for node, request, response in map(loopback, ("EngineEcu", "SteeringEcu"))
    ]
    with (
        playing(Player(drive), tmp_path / "bus") as bus,
        running_daemon(tmp_path, bus | {"dbc": [DBC]}, probe=probes) as events,
    ):
        timed_out = wait_for(lambda: events.find(kind="loopback", name="SteeringEcu"))
    assert (timed_out["state"], timed_out["evidence"]["loopback"]["attempts"]) == ("timed out", 3)
    assert events.find(kind="loopback", name="EngineEcu")["state"] == "answered"
    faulty = events.find(kind="sensor", name=unplugged.signal, state="faulty")
    assert faulty["evidence"]["loopback"]["normal"] is True
    assert not events.find(kind="sensor", name="Engine.Speed", state="faulty")


def test_a_silent_port_is_polled_and_diagnosed(tmp_path, wait_for):
    drive = simulate_drive(0, 200, [SensorFault(8.0, "EngineHeat.CoolantTemp", Failure.UNPLUGGED)])
    silent = Player(drive, divert=lambda _: NO_FRAMES)
    with (
        playing(silent, tmp_path / "bus") as bus,
        running_daemon(tmp_path, bus, obd={"bus": "car"}) as events,
    ):
        faulty = wait_for(lambda: events.find(kind="sensor", state="faulty"))
    assert faulty["name"] == "OBD.CoolantTemp"
    assert faulty["evidence"]["loopback"]["result"] == "answered"
    assert events.find(topic="sensor/OBD.EngineSpeed", state="ok")
