import json
import re
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vgatewayd.assist.parking import network
from vgatewayd.assist.parking.adviser import ParkingAdviser
from vgatewayd.assist.parking.geometry import blind_gaps
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.config.parking import Parking, RangeSensor
from vgatewayd.config.reading import read_toml
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import NO_FRAMES, join
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.simulation import parking

SCRIPTS = Path(__file__).parents[3] / "scripts"
BODY = parking.layout()


@cache
def vehicle():
    return load_vehicle(log_config([parking.DBC], None))


def changed(**keys):
    return BODY.model_copy(update={"sensor": tuple(s.model_copy(update=keys) for s in BODY.sensor)})


def readings_of(obstacles, steps=10):
    scene = parking.Scene(np.tile(list(obstacles), (steps, 1)), np.array([*obstacles.values()]))
    random = np.random.default_rng(0)
    return parking.range_readings([parking.scan(random, sensor, scene) for sensor in BODY.sensor])


def frames_of(readings):
    return join(list(parking.parking_drive(np.random.default_rng(0), readings).batches()))


def advice(frames, body=BODY, batches=1, until=None):
    catalog = vehicle().catalog()
    adviser, collector, payloads = ParkingAdviser(body, catalog), Collector(catalog), []
    steps = [(batch, batch["time"][-1]) for batch in np.array_split(frames, batches)]
    for batch, now in steps + [(NO_FRAMES, until)] * bool(until):
        windows = [table for table, _ in collector.collect(batch, now)]
        payloads += [m.payload for m in adviser.advise(batch, collector.samples, windows)]
    json.dumps(payloads, allow_nan=False)
    return payloads


def states(payload):
    return {sensor["name"]: sensor["state"] for sensor in payload["sensors"]}


def test_sightings_from_three_sectors_become_one_obstacle():
    last = advice(frames_of(readings_of({-3.9 + 1j: 0.15, 4.2 - 1j: 0.1})))[-1]
    behind, ahead = last["obstacles"]
    assert behind["sensors"] == ["rear-left", "rear-mid-left", "rear-mid-right"]
    assert (behind["x_m"], behind["y_m"]) == pytest.approx((-3.9, 1), abs=0.15)
    assert (behind["distance_m"], ahead["distance_m"]) == pytest.approx((1.55, 1.9), abs=0.06)
    assert (last["state"], last["warning"]) == ("clear", False)


def test_one_echo_from_close_by_is_enough_for_a_warning():
    readings = readings_of({20j: 0.1})
    readings["RangeRearMidLeft.Distance1"][4] = 45
    warnings = [payload for payload in advice(frames_of(readings)) if payload["warning"]]
    assert warnings[0]["time"] < 0.75
    assert states(warnings[0])["rear-mid-left"] == "warning"


def test_a_sensor_that_the_rebound_check_blames_stays_blind_until_it_is_healed():
    readings = readings_of({-2.7 + 1.5j: 0.1}, steps=200)
    readings["RangeRearLeft.Distance1"][20:50] = parking.FAULT_CM
    payloads = advice(frames_of(readings))
    before, after = payloads[3], payloads[-1]
    for payload in (payload for payload in payloads if 2.3 < payload["time"] < 14):
        assert states(payload)["rear-left"] == "blind"
        assert payload["state"] != "clear"
        assert payload["gaps"] != before["gaps"]
        assert not any("rear-left" in obstacle["sensors"] for obstacle in payload["obstacles"])
    assert "rear-left" in before["obstacles"][0]["sensors"]
    assert "rear-left" in after["obstacles"][0]["sensors"]


def test_silence_is_never_clear():
    last = advice(frames_of(readings_of({-4: 0.1})), until=4.0)[-1]
    assert (last["state"], last["obstacles"]) == ("blind", [])
    assert set(states(last).values()) == {"blind"}


def test_batching_changes_no_message():
    frames = join(list(parking.simulate_parking(0, 8).batches()))
    assert advice(frames) == advice(frames, batches=41)


def test_a_sensors_own_conventions_are_followed():
    readings = readings_of({-3.2 + 0.85j: 0.15})
    plain = advice(frames_of(readings))
    for name, values in readings.items():
        readings[name] = -values if "Angle" in name else values * (values < parking.NO_ECHO_CM)
    assert advice(frames_of(readings), changed(clockwise=True, no_echo=0)) == plain


def test_gaps_are_where_no_sector_reaches():
    lengths = [sum(abs(a - b) for a, b in pairwise(gap)) for gap in blind_gaps(BODY, BODY.sensor)]
    assert max(lengths) == pytest.approx(2.8 - 2 * 0.5 * np.tan(np.radians(20)), abs=0.1)
    all_round = RangeSensor(
        name="a", x_m=0, y_m=0, heading_deg=0, sector_deg=180, reach_m=9, distance="A.B"
    )
    (rear_half,) = blind_gaps(BODY, [all_round])
    assert rear_half.real.max() == pytest.approx(0, abs=0.06)
    assert not blind_gaps(BODY, [all_round, all_round.model_copy(update={"heading_deg": 180})])


@given(st.integers(0, 2**32))
def test_any_bytes_give_sound_advice(seed):
    frames = frames_of(readings_of({20j: 0.1}, steps=3))
    frames["data"] = np.random.default_rng(seed).choice([0, 0, 1, 64, 255], frames["data"].shape)
    for payload in advice(frames):
        assert all(obstacle["distance_m"] < 4 for obstacle in payload["obstacles"])


def test_the_kernel_is_a_network_with_one_hidden_layer():
    inputs, weights = (
        np.random.default_rng(0).random((50, network.INPUTS)),
        network.trained_weights(),
    )
    neurons = weights[:-1].reshape(network.HIDDEN, -1)
    hidden = np.maximum(inputs @ neurons[:, :-2].T + neurons[:, -2], 0)
    assert network.sameness(weights, inputs) == pytest.approx(hidden @ neurons[:, -1] + weights[-1])


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("x_m = 2.2", "x_m = 220", "in metres"),
        ('"front-mid-left"', '"front-left"', "two sensors"),
        (', "RangeFrontLeft.Angle3"', "", "an angle for each distance"),
        ("RangeFrontLeft.Distance1", "RangeFrontLeft.Distanse1", "did you mean"),
        ("RangeFrontLeft.Distance1", "RangeFrontLeft.Angle1", "set unit to one of"),
    ],
)
def test_a_bad_layout_is_explained(tmp_path, right, wrong, cause):
    table = parking.CONFIG.read_text().partition("[parking]")[2].replace("parking.", "")
    (tmp_path / "parking.toml").write_text(table.replace(right, wrong, 1))
    with pytest.raises(InputError, match=cause):
        ParkingAdviser(read_toml(tmp_path / "parking.toml", Parking), vehicle().catalog())


def script(name, *arguments):
    return subprocess.check_output([sys.executable, SCRIPTS / name, *arguments], text=True)


@pytest.mark.slow
def test_the_trained_network_meets_its_targets_on_unseen_scenes():
    table = script("score-parking", "--scenes", "250", "--network-only")
    row = next(line for line in table.splitlines() if "with angles" in line)
    found, _, ghosts, error_cm, _, _, warned, near, _ = map(float, re.findall(r"[\d.]+", row))
    assert found >= 99
    assert ghosts < 2
    assert error_cm < 10
    assert warned == near > 20


@pytest.mark.slow
def test_the_genetic_algorithm_learns(tmp_path):
    said = script(
        "train-parking", "--scenes", "100", "--generations", "40", "--out", tmp_path / "w"
    )
    assert float(re.search(r"([\d.]+)% right", said)[1]) > 90
    assert len(json.loads((tmp_path / "w").read_text())["weights"]) == network.WEIGHTS
