import json
from pathlib import Path

import pytest

from vgatewayd import DATA
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.demo.session import CONFIG, demo_drive
from vgatewayd.diagnosis.model.file import load_model
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.simulation.drive import DBC
from vgatewayd.simulation.faults import SCENARIOS
from vgatewayd.simulation.traffic import LOG_EPOCH_S, merge, write_log


def test_the_model_opens_small_and_fits_the_simulated_vehicle():
    path = DATA / "demo.model"
    load_model(path).check_fit(load_vehicle(log_config([DBC], None)).catalog())
    assert path.stat().st_size < 2.2e6


@pytest.fixture(scope="module")
def alarms(vgatewayd, tmp_path_factory):
    """For two scenarios, when in the first three minutes each thing is first blamed."""
    folder = tmp_path_factory.mktemp("demo")
    found = {"healthy": {}, "sensor-and-part": {}}
    logs = [folder / f"{scenario}.log" for scenario in found]
    for log in logs:
        write_log(merge(demo_drive(log.stem)[0].streams, 180), log)
    for line in map(json.loads, vgatewayd("replay", *logs, "--config", CONFIG).stdout.splitlines()):
        event = line["payload"]
        if line["topic"].endswith("/event") and event["state"] in ("faulty", "check", "danger"):
            when = event["time"] - LOG_EPOCH_S
            found[Path(line["log"]).stem].setdefault((event["kind"], event["name"]), when)
    return found


def test_the_healthy_drive_raises_nothing(alarms):
    assert alarms["healthy"] == {}


def test_the_sensor_and_the_part_are_told_apart_soon_after_the_onset(alarms):
    blamed, (sensor, part) = alarms["sensor-and-part"], SCENARIOS["sensor-and-part"]
    assert [name for kind, name in blamed if kind == "sensor"] == ["EngineHeat.CoolantTemp"]
    assert 0 < blamed["sensor", "EngineHeat.CoolantTemp"] - sensor.onset_s < 3
    assert 0 < blamed["part", "battery"] - part.onset_s < 18
