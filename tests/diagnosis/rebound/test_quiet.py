"""What healthy vehicles do that looks like a fault, beside the faults that it looks like."""

from pathlib import Path

import pytest
from structlog.testing import capture_logs

from tests.diagnosis.rebound.test_check import LEARNED
from tests.support.sensors import Run, Sender, during
from tests.support.traffic import START
from vgatewayd import DATA
from vgatewayd.diagnosis.model.file import load_model
from vgatewayd.simulation.drive import DBC, simulate_drive
from vgatewayd.simulation.faults import Damage, PartFault

CASES = Path(__file__).parents[2] / "cases"
MESSAGES = """
BO_ 256 Climate: 8 HVAC
 SG_ Outside : 0|8@1+ (0.5,-40) [0|0] "degC" VCU
 SG_ Duty : 8|8@1+ (0.5,0) [0|0] "%" VCU
BO_ 512 Wheels: 8 ABS
 SG_ Speed : 0|16@1+ (0.01,0) [0|0] "km/h" VCU
BO_ 768 Pack: 8 BMS
 SG_ Amps : 0|16@1+ (0.1,0) [0|0] "A" VCU
"""


@pytest.fixture
def send(tmp_path):
    return Sender(tmp_path / "car.dbc", MESSAGES)


def case(log, dbc):
    return Run([CASES / dbc]).play(CASES / log)


def sign_notes(logs):
    return [log["signal"] for log in logs if "sign in the DBC" in log["event"]]


@pytest.mark.parametrize(
    ("log", "dbc"),
    [
        ("key-off-placeholder.log", "climate.dbc"),
        ("charge-end-all-ones.log.gz", "charger.dbc"),
        ("charge-end-silence.log.gz", "charger.dbc"),
    ],
)
def test_switching_off_is_no_fault(log, dbc):
    with capture_logs() as logs:
        assert case(log, dbc).alarms == []
    assert sign_notes(logs) == []


def test_a_message_that_ends_with_the_charge_is_unavailable():
    run = case("charge-end-silence.log.gz", "charger.dbc")
    assert run.states("Charger.Amps") == [("ok", 0.5), ("unavailable", 20.0)]


@pytest.mark.parametrize(("speed", "blamed_at"), [(50, 11.5), (0, 15.5)])
def test_all_ones_that_last_are_a_fault_and_sooner_while_driving(send, speed, blamed_at):
    climate = send("Climate", 0, 30, Outside=during(10, 30, 87.5, 20))
    run = Run(send.dbcs).hear(climate, send("Wheels", 0, 30, Speed=speed))
    assert run.faults == {"Climate.Outside": blamed_at}


def test_a_rail_after_a_pause_is_a_fault():
    assert case("fault-after-gap.log.gz", "climate.dbc").faults == {"Climate.Outside": 42.5}


def test_a_wrong_sign_gets_one_note_and_no_alarm():
    with capture_logs() as logs:
        assert case("signed-as-unsigned.log", "pack.dbc").alarms == []
    assert sign_notes(logs) == ["Pack.Amps"]


def test_a_wrong_sign_is_remembered_and_the_meant_value_is_still_checked(send):
    run = Run(send.dbcs).hear(send("Pack", 0, 60, Amps=lambda time: (10 - time) % 6553.6))
    assert run.alarms == []
    run = run.restarted().hear(send("Pack", 0, 60, Amps=during(0, 50, 6500, 3400)))
    assert run.states("Pack.Amps") == [("ok", 0.5), ("suspect", 50.5), ("faulty", 51.5)]


def test_a_loose_contact_is_not_taken_for_a_wrong_sign(send):
    flicker = send("Pack", 0, 20, Amps=lambda time: 6553.5 if time % 1 > 0.65 else 30)
    assert list(Run(send.dbcs).hear(flicker).faults) == ["Pack.Amps"]


@pytest.mark.parametrize("name", ["i3-charge", "leaf", "mustang", "rav4"])
def test_real_healthy_vehicles_are_quiet_on_the_next_drive_too(data, name):
    (log,) = [path for path in (data / name).iterdir() if path.suffix != ".dbc"]
    run = Run(list((data / name).glob("*.dbc"))).play(log)
    assert run.alarms == run.restarted().play(log).alarms == []


def test_a_real_unplugged_sensor_is_found_within_two_seconds(data):
    run = Run([data / "lancer/lancer.dbc"]).play(data / "lancer/coolant-unplugged.log.gz")
    assert 0 < run.faults["Engine.CoolantTemp"] + START - 1701998394.98 < 2


def test_readings_that_a_logger_leaves_out_for_months_are_not_missed(data):
    run = Run([data / "ved/car-411/obd.dbc"])
    for log in sorted((data / "ved/car-411").glob("*/*.gz"), key=lambda path: path.name):
        run.play(log)
    assert run.faults == {}


@pytest.mark.parametrize(
    ("duty", "is_blamed"),
    [
        (lambda time: min(100, max(0, 100 * (time - 5))), False),
        (lambda time: 100 * (time % 6 < 3), False),
        (lambda time: 30 * (round(time * 10) % 2), True),
    ],
    ids=["saturates", "cycles", "noise"],
)
def test_a_duty_may_saturate_or_cycle(send, duty, is_blamed):
    run = Run(send.dbcs, {"Climate.Duty": LEARNED}).hear(send("Climate", 0, 60, Duty=duty))
    assert bool(run.alarms) == bool(run.faults) == is_blamed


@pytest.mark.parametrize(("seed", "lead_in_s"), [(40, 600), (33, 0)])
def test_overheating_blames_no_sensor(seed, lead_in_s):
    drive = simulate_drive(seed, 400, [PartFault(60, Damage.OVERHEATING)], lead_in_s=lead_in_s)
    run = Run([DBC], load_model(DATA / "demo.model").rules)
    assert run.hear(drive.batches()).alarms == []


def test_a_model_that_saw_a_sensor_fail_still_checks_it(send):
    rules = {"Climate.Outside": LEARNED._replace(presence=0.6, blamed=0.4, gap_s=3000)}
    wheels = send("Wheels", 0, 40)
    unplugged = send("Climate", 0, 40, Outside=during(10, 40, -40, 20))
    assert Run(send.dbcs, rules).hear(wheels, unplugged).faults == {"Climate.Outside": 11.5}
    dying = Run(send.dbcs, rules).hear(wheels, send("Climate", 0, 10))
    assert dying.faults["Climate.Outside"] == 20.5
    assert Run(send.dbcs, rules).hear(wheels).faults == {"Climate.Outside": 10.5}


@pytest.mark.parametrize(
    ("heat", "speed"),
    [
        ('(0.9,-40) [0|0] "degF"', '(0.621371,0) [0|0] "mph"'),
        ('(0.5,233.15) [0|0] "K"', '(0.277778,0) [0|0] "m/s"'),
    ],
)
@pytest.mark.parametrize(
    ("before", "after", "kmh", "faults"),
    [
        (20, 0, 50, {}),
        (30, 0, 50, {"Climate.Outside": 11.5}),
        (120, 255, 12, {"Climate.Outside": 11.5}),
        (120, 255, 8, {"Climate.Outside": 15.5}),
        (120, 120, 600, {"Wheels.Speed": 11.5}),
    ],
)
def test_units_change_no_event(tmp_path, heat, speed, before, after, kmh, faults):
    def sender(name, heat, speed):
        climate = f"BO_ 256 Climate: 8 HVAC\n SG_ Outside : 0|8@1+ {heat} VCU\n"
        wheels = f"BO_ 512 Wheels: 8 ABS\n SG_ Speed : 0|16@1+ {speed} VCU\n"
        return Sender(tmp_path / name, climate + wheels)

    metric = sender("metric.dbc", '(0.5,-40) [0|0] "degC"', '(1,0) [0|0] "km/h"')
    climate = metric("Climate", 0, 20, Outside=during(0, 10, before / 2 - 40, after / 2 - 40))
    wheels = metric("Wheels", 0, 20, Speed=during(0, 10, min(kmh, 50), kmh))
    for dbcs in metric.dbcs, sender("other.dbc", heat, speed).dbcs:
        assert Run(dbcs).hear(climate, wheels).faults == faults


@pytest.mark.parametrize("name", ["EngineSpeed", "S17"])
def test_a_name_gives_a_shaft_no_bolder_rule(tmp_path, name):
    shaft = f'BO_ 1024 Shaft: 8 ECM\n SG_ {name} : 0|16@1+ (1,0) [0|0] "rpm" VCU\n'
    send = Sender(tmp_path / "car.dbc", MESSAGES + shaft)
    turning = send("Shaft", 0, 30, **{name: during(20, 30, 30_000, 2000)})
    climate = send("Climate", 0, 30, Outside=during(10, 12, 87.5, 20))
    assert Run(send.dbcs).hear(turning, climate).alarms == []
