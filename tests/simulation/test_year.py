"""Months of drives: the calendar, the weather, the wear and the siblings."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest
from scapy.contrib.automotive.obd.obd import OBD

from vgatewayd.core.frames import join, payload
from vgatewayd.simulation.fleet import sibling
from vgatewayd.simulation.wear import SHOWS_IN, WearKind
from vgatewayd.simulation.year import FIRST_DAY, PlannedDrive, Year

LAST_EVENING = PlannedDrive(FIRST_DAY + timedelta(days=364.9), 400, 28.0, parked_s=60, seed=5)


def readings(year, planned=LAST_EVENING):
    return year.drive(planned, obd_only=True).readings


@pytest.mark.parametrize("vehicle", range(5))
def test_drives_are_short_and_follow_each_other(vehicle):
    plan = list(Year(vehicle).plan())
    assert 480 < len(plan) < 620
    assert all(300 <= drive.duration_s <= 1200 for drive in plan)
    for earlier, later in pairwise(plan):
        assert later.parked_s == (later.start - earlier.start).total_seconds() - earlier.duration_s
        assert later.parked_s > 300
        assert later.log_name > earlier.log_name


def test_more_days_and_wear_leave_the_earlier_drives_as_they_were():
    month = list(Year(days=30).plan())
    assert list(Year(wear=[WearKind.TYRE]).plan())[: len(month)] == month
    sound, worn = (
        join(list(year.drive(month[0], obd_only=False).batches()))
        for year in (Year(days=30), Year(wear=list(WearKind)))
    )
    assert sound.tobytes() == worn.tobytes()


def test_summer_is_warmer_than_winter_and_the_afternoon_than_the_morning():
    plan = list(Year(days=3650).plan())

    def air_c(chosen):
        return np.mean([drive.air_c for drive in plan if chosen(drive.start)])

    assert air_c(lambda when: when.month == 1) == pytest.approx(1, abs=2)
    assert air_c(lambda when: when.month == 7) == pytest.approx(21, abs=2)
    assert air_c(lambda when: 14 <= when.hour < 16) - air_c(lambda when: when.hour < 8) > 4


@pytest.mark.parametrize(("parked_s", "coolant_c"), [(60, 88), (2.5 * 3600, 32), (86400, 0)])
def test_the_engine_starts_as_warm_as_parking_left_it(parked_s, coolant_c):
    found = readings(Year(), replace(LAST_EVENING, air_c=0, parked_s=parked_s))
    assert found["EngineHeat.CoolantTemp"][0] == pytest.approx(coolant_c, abs=4)
    assert found["Brakes.VehicleSpeed"][[0, -1]].tolist() == [0, 0]


@pytest.mark.parametrize(("day", "share"), [(0, 0), (90, 0), (145, 0.2), (365, 1)])
def test_wear_grows_evenly(day, share):
    assert Year().wear_share(FIRST_DAY + timedelta(days=day)) == pytest.approx(share)


@pytest.mark.parametrize(
    ("wear", "least", "most"),
    [
        (WearKind.AIR_FLOW_SENSOR, 0.79, 0.81),
        (WearKind.RADIATOR, 1.015, 1.1),
        (WearKind.THERMOSTAT, 0.85, 0.93),
        (WearKind.THROTTLE, 1.05, 1.5),
        (WearKind.REGULATOR, 0.95, 0.965),
        (WearKind.OIL_PUMP, 0.75, 0.85),
        (WearKind.TYRE, 0.79, 0.85),
    ],
)
def test_wear_shows_in_its_signal_and_leaves_the_weather(wear, least, most):
    sound, worn = readings(Year()), readings(Year(wear=[wear]))
    assert least < worn[SHOWS_IN[wear]].mean() / sound[SHOWS_IN[wear]].mean() < most
    assert (worn["EngineHeat.AmbientTemp"] == sound["EngineHeat.AmbientTemp"]).all()


def test_siblings_differ_within_tolerance():
    cars = [sibling(number).car for number in range(30)]
    assert sibling(3) == sibling(3)
    for errors, tolerance in [
        ([car.offsets["EngineHeat.CoolantTemp"] for car in cars], 1.5),
        ([car.gains["EngineAir.AirFlow"] - 1 for car in cars], 0.03),
        ([car.thermostat_c - 86 for car in cars], 2),
    ]:
        assert tolerance / 2 < np.abs(errors).max() <= tolerance
    assert {(car.gains["Engine.Speed"], car.offsets["Engine.Speed"]) for car in cars} == {(1, 0)}


@pytest.mark.parametrize("vehicle", range(3))
def test_a_siblings_own_values_show_in_its_readings(vehicle):
    found, car = readings(Year(vehicle)), sibling(vehicle).car
    size = found["GpsMotion.GroundSpeed"].mean() / found["Brakes.VehicleSpeed"].mean()
    assert size == pytest.approx(car.tyre_size, abs=0.004)
    volts = (car.regulator_v - 0.008 * LAST_EVENING.air_c) * car.gains["Battery.Voltage"]
    assert np.median(found["Battery.Voltage"]) == pytest.approx(volts, abs=0.04)


def test_scapy_reads_the_polled_answers():
    drive = Year().drive(replace(LAST_EVENING, duration_s=120), obd_only=True)
    frames = join(list(drive.batches()))
    assert (set(frames["id"]), set(frames["flags"])) == ({0x7E8}, {0})
    assert len(frames) == pytest.approx(120 * 5, abs=2)
    checked = {0x0C: "Engine.Speed", 0x05: "EngineHeat.CoolantTemp", 0x42: "Battery.Voltage"}
    for row in frames[np.isin(frames["data"][:, 2], list(checked))]:
        data = payload(row)
        (record,) = OBD(data[1 : 1 + data[0]]).data_records
        reading = drive.readings[checked[record.pid]][drive.step_at(row["time"])]
        assert record.data == pytest.approx(reading, abs=0.5)
