import json

import numpy as np
import pytest

from tests.support.traffic import DBC, START, events, in_order, last, send
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.buses.logs.writing import candump_text
from vgatewayd.core.errors import InputError
from vgatewayd.pipeline.replay import Replay
from vgatewayd.signals.vehicle import load_vehicle

UNPLUGGED_AT = 1701998394.98
ALARMS = {"faulty", "check", "danger"}


def replay(log, *dbcs, config=None):
    vehicle = load_vehicle(log_config(dbcs, config, [log]))
    return [message for step in Replay(log, vehicle, None).steps() for message in step.messages]


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "test.dbc").write_text(DBC)
    return tmp_path / "test.dbc"


@pytest.mark.parametrize("learns", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_unplugged_coolant_sensor_is_found_within_two_seconds(
    vgatewayd, data, tmp_path, learns
):
    healthy, faulty = data / "lancer/healthy.log.gz", data / "lancer/coolant-unplugged.log.gz"
    options = ["--dbc", data / "lancer/lancer.dbc"]
    if learns:
        vgatewayd("learn", healthy, *options, "--out", tmp_path / "lancer.model")
        options += ["--model", tmp_path / "lancer.model"]
    lines = map(json.loads, vgatewayd("replay", faulty, healthy, *options).stdout.splitlines())
    found = [line for line in lines if line["topic"].endswith("/event")]
    assert {line["log"] for line in found} == {str(faulty)}
    [fault] = [line["payload"] for line in found if line["payload"]["state"] == "faulty"]
    assert (fault["kind"], fault["name"]) == ("sensor", "Engine.CoolantTemp")
    assert 0 < fault["time"] - UNPLUGGED_AT < 2


@pytest.mark.parametrize(
    "logs",
    [
        "mustang/*.gz",
        "rav4/*.gz",
        "leaf/*.csv",
        "obd-car/*.gz",
        "kona/*.gz",
        "j1939/backwards-time.log.gz",
        pytest.param("seat-leon/*/*.gz", marks=pytest.mark.slow),
    ],
)
def test_healthy_recordings_raise_no_alarm_without_a_model(data, logs):
    folder = data / logs.partition("/")[0]
    dbcs = [] if folder.name == "j1939" else folder.glob("*.dbc")
    vehicle = load_vehicle(log_config(list(dbcs), None))
    messages = [
        message
        for log in data.glob(logs)
        for step in Replay(log, vehicle, None).steps()
        for message in step.messages
    ]
    assert last(messages, "stats")["frames"] > 1000
    assert [event for event in events(messages) if event["state"] in ALARMS] == []


def test_a_replay_is_repeatable(data):
    log, dbc = data / "lancer/coolant-unplugged.log.gz", data / "lancer/lancer.dbc"
    assert replay(log, dbc) == replay(log, dbc)


@pytest.mark.parametrize("step_s", [-0.3, -3600, 3600])
def test_a_step_of_the_log_s_clock_hides_no_fault_and_makes_none(tmp_path, dbc, step_s):
    frames = in_order(send("Engine", 0, 30, CoolantTemp=lambda time: 90 if time < 20 else -40))
    frames["time"][100:] += step_s
    (tmp_path / "a.log").write_bytes(candump_text(frames, ["can0"]))
    messages = replay(tmp_path / "a.log", dbc)
    [fault] = [event for event in events(messages) if event["state"] == "faulty"]
    assert fault["evidence"]["onset"] == pytest.approx(START + 20 + step_s, abs=1e-3)
    assert last(messages, "stats")["frames"] == 300
    assert last(messages, "stats")["drops"] == ({"time_stepped_back": 1} if step_s < 0 else {})


@pytest.fixture
def two_channels(tmp_path):
    frames = in_order(send("Wheels", 0, 2), send("Wheels", 0.05, 2), send("Body", 0.07, 2))
    frames["bus"] = (frames["time"] - START + 0.01) % 0.1 > 0.05
    (tmp_path / "a.log").write_bytes(candump_text(frames, ["can0", "can1"]))
    return tmp_path / "a.log"


def test_a_channel_that_begins_late_is_not_lost(tmp_path, dbc):
    frames = np.tile(in_order(send("Wheels", 0, 0.1)), 40_000)
    frames["time"] += np.arange(len(frames)) / 1000
    frames["bus"][-1] = 1
    (tmp_path / "a.log").write_bytes(candump_text(frames, ["can0", "can1"]))
    assert last(replay(tmp_path / "a.log", dbc), "stats")["frames"] == len(frames)


def sensors(messages):
    return {m.topic.removeprefix("sensor/") for m in messages if m.topic.startswith("sensor/")}


def test_the_channels_of_a_log_are_kept_apart(two_channels, dbc):
    wanted = {"can0:Wheels.Speed", "can1:Wheels.Speed", "Body.CabinTemp", "Body.Latitude"}
    assert sensors(replay(two_channels, dbc)) == wanted


def test_a_config_takes_only_its_own_channels(two_channels, dbc, tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text('[[bus]]\nname = "a"\nchannel = "can0"\ndbc = ["test.dbc"]')
    assert sensors(replay(two_channels, config=config)) == {"Wheels.Speed"}
    config.write_text('bus = [{name = "a", channel = "x"}, {name = "b", channel = "y"}]')
    with pytest.raises(InputError, match=r"none of its channels \(can0, can1\)"):
        replay(two_channels, config=config)
