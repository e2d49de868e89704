"""A fault stands from drive to drive, until its test has run again and passed."""

import uuid
from dataclasses import replace

import numpy as np
import pytest

from tests.support.days import CASES, Days, changes, demo_model
from tests.support.traffic import events, last
from vgatewayd import DATA
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.config.root import load_config
from vgatewayd.config.signal import SignalNote
from vgatewayd.diagnosis.model.inputs import gather
from vgatewayd.diagnosis.model.virtual_sensors import network_outputs
from vgatewayd.diagnosis.wear import neighbours
from vgatewayd.diagnosis.wear.operating_points import reference_rows
from vgatewayd.pipeline.pipeline import Counts, Pipeline
from vgatewayd.simulation.drive import DBC
from vgatewayd.simulation.faults import Damage, DeadNode, Failure, PartFault, SensorFault

COOLANT = "EngineHeat.CoolantTemp"


@pytest.fixture
def car(tmp_path):
    return Days(tmp_path, model=demo_model())


def test_lost_oil_pressure_stands_while_the_engine_is_not_run_again(tmp_path):
    truck = Days(tmp_path, log_config([], None))
    assert changes(truck.play_log(CASES / "oil-lost.log")) == [("lubrication", "danger")]
    for _ in range(2):
        next_day = truck.play_log(CASES / "oil-lost-next-day.log")
        assert (changes(next_day), last(next_day, "vehicle")["state"]) == ([], "danger")
    truck.reset()
    assert last(truck.play_log(CASES / "oil-lost-next-day.log"), "vehicle")["state"] == "unknown"
    assert changes(truck.play_log(CASES / "oil-lost.log")) == [("lubrication", "danger")]


def test_oil_pressure_that_stays_lost_keeps_the_vehicle_in_danger(tmp_path):
    car = Days(tmp_path, load_config(DATA / "config/demo.toml"), demo_model())
    first = car.drive(0, 600, PartFault(60, Damage.OIL_PRESSURE), lead_in_s=600)
    assert [event["state"] for event in events(first, "vehicle")] == ["drivable", "danger"]
    second = car.drive(1, 300, PartFault(-100, Damage.OIL_PRESSURE))
    assert (changes(second), last(second, "vehicle")["state"]) == ([], "danger")
    assert last(car.drive(2, 300), "vehicle")["state"] == "good"


@pytest.mark.parametrize("failure", [Failure.OFFSET, Failure.STUCK, Failure.NOISE])
def test_one_lasting_sensor_fault_is_one_finding_and_blames_no_part_later(car, failure):
    signal = COOLANT if failure is Failure.OFFSET else "EngineAir.AirFlow"
    first = changes(car.drive(0, 600, SensorFault(60, signal, failure, -1), lead_in_s=600))
    assert (first.count((signal, "faulty")), car.standing()) == (1, {(signal, "faulty")})
    assert changes(car.drive(1, 600, SensorFault(0, signal, failure, -1))) == []
    assert (changes(car.drive(2, 400)), car.standing()) == ([(signal, "ok")], set())


def test_the_models_fault_stands_once_the_model_is_gone(car):
    car.drive(0, 120, PartFault(30, Damage.ALTERNATOR), lead_in_s=600)
    standing, car.model = car.standing(), None
    assert (changes(car.drive(1, 200)), car.standing()) == ([], standing)
    assert standing


@pytest.mark.parametrize("seed", range(3))
def test_a_dead_ecu_brings_no_blame_on_the_signals_that_are_predicted_from_it(car, seed):
    messages = car.drive(seed, 400, DeadNode(60, "BrakeEcu"), lead_in_s=600)
    blamed = [event for event in events(messages) if event["state"] in ("faulty", "check")]
    assert {event["evidence"]["source"] for event in blamed} == {"BrakeEcu"}


def test_a_second_fault_is_still_found_beside_a_dead_ecu(car):
    offset = SensorFault(200, "Transmission.OutputSpeed", Failure.OFFSET)
    messages = car.drive(0, 300, DeadNode(60, "BrakeEcu"), offset, lead_in_s=600)
    found = [
        e for e in events(messages) if e["suspects"] == [offset.signal] and e["kind"] != "vehicle"
    ]
    assert found[0]["time"] % 86_400 > offset.onset_s


def test_a_signal_that_was_marked_private_after_learning_stays_out_of_every_message(tmp_path):
    config = log_config([DBC], None)
    config = config.model_copy(update={"signal": (SignalNote(name=COOLANT, private=True),)})
    offset = SensorFault(30, COOLANT, Failure.OFFSET, -1)
    messages = Days(tmp_path, config, demo_model()).drive(0, 90, offset, lead_in_s=600)
    assert (changes(messages), last(messages, "part/engine")["state"]) == ([], "safe")


@pytest.mark.parametrize("has_model", [False, True])
def test_an_ecu_that_dies_while_parked_is_found_and_found_again_after_a_reset(tmp_path, has_model):
    car, dead = Days(tmp_path, model=demo_model() if has_model else None), DeadNode(-1, "TyreEcu")
    assert changes(car.drive(0, 300)) == []
    for _ in range(2):
        messages = car.drive(1, 200, dead)
        assert ("TyrePressure.RearLeft", "faulty") in changes(messages)
        assert last(messages, "vehicle")["state"] != "good"
        car.reset()


def test_a_fan_at_full_duty_is_no_stuck_sensor(car):
    messages = car.drive(8, 400, PartFault(60, Damage.OVERHEATING), lead_in_s=1500)
    assert {name for name, _ in changes(messages)} == {"engine"}
    assert last(messages, "part/engine")["suspects"][0].endswith("Temp")


def test_a_trifling_error_beside_a_fault_is_no_second_fault(car):
    messages = car.drive(1, 240, PartFault(60, Damage.SLIPPING_CLUTCH), lead_in_s=600)
    assert {name for name, _ in changes(messages)} == {"transmission"}


def test_retesting_a_fault_and_comparing_drives_compile_nothing_new(car):
    kernels = gather, network_outputs, neighbours._predict
    Pipeline(car.vehicle, car.model, Counts(), uuid.uuid4())
    compiled = [len(kernel.signatures) for kernel in kernels]
    car.model = replace(car.model, reference_rows=reference_of(car.model))
    car.drive(0, 60, SensorFault(20, COOLANT, Failure.OFFSET, -1), lead_in_s=600)
    assert car.standing()
    car.drive(1, 70)
    assert min(compiled) > 0
    assert [len(kernel.signatures) for kernel in kernels] == compiled


def reference_of(model):
    profile, random = model.learned.profile, np.random.default_rng(0)
    values = random.normal(profile.mean, profile.std, (2000, len(model.signals)))
    return reference_rows(model.signals, [values])
