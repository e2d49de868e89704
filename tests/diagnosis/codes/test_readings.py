"""Readings that need more than a DBC's scale and offset, with the built-in DBCs and a user's."""

import json
import re
from pathlib import Path

import pytest

from tests.onboard.test_replay import alarms, last, replay
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.pipeline.listing import decoded_lines
from vgatewayd.signals.vehicle import load_vehicle

CASES = Path(__file__).parents[2] / "cases"

OBD = 'VERSION ""\nBO_ 2024 Own: 8 X\n'
SIMPLE = OBD + (
    ' SG_ Pid M : 23|8@0+ (1,0) [0|0] "" X\n'
    ' SG_ Boost m11 : 31|8@0+ (1,-100) [0|0] "kPa" X\n'
    ' SG_ Volts m36 : 47|16@0+ (0.0001220703125,0) [0|0] "V" X\n'
    ' SG_ Milliamps m52 : 47|16@0+ (0.00390625,-128) [0|0] "mA" X\n'
    ' SG_ Radiator m103 : 47|8@0+ (1.8,-40) [0|0] "degF" X\n'
)
OPAQUE = OBD + ' SG_ Payload : 7|64@0+ (1,0) [0|0] "" X\n'  # as makers' DBCs have it
ONLY_UDS = OBD + (
    ' SG_ Service M : 15|8@0+ (1,0) [0|0] "" X\n'
    ' SG_ Upper m98M : 23|8@0+ (1,0) [0|0] "" X\n'
    ' SG_ PID m244M : 31|8@0+ (1,0) [0|0] "" X\n'
    ' SG_ Map m11 : 39|8@0+ (1,0) [0|0] "kPa" X\n'
    "SG_MUL_VAL_ 2024 Upper Service 98-98;\n"
    "SG_MUL_VAL_ 2024 PID Upper 244-244;\n"
    "SG_MUL_VAL_ 2024 Map PID 11-11;\n"
)


def decoded(log, *dbcs):
    """Each signal's last value."""
    lines = decoded_lines(log, load_vehicle(log_config(dbcs, None, [log])))
    return {name: value for line in lines for name, value in json.loads(line)["signals"].items()}


@pytest.fixture
def log_of(tmp_path):
    def write(*lines, gap_s=0.01):
        text = (f"({n * gap_s:.3f}) can0 {line.replace(' ', '')}\n" for n, line in enumerate(lines))
        (tmp_path / "drive.log").write_text("".join(text))
        return tmp_path / "drive.log"

    return write


@pytest.fixture
def dbc_of(tmp_path):
    def write(text):
        (tmp_path / "own.dbc").write_text(text)
        return tmp_path / "own.dbc"

    return write


@pytest.fixture(params=["built in", "simple", "opaque", "only UDS", "a recorder's"])
def dbcs(request, dbc_of):
    if request.param == "a recorder's":
        return [request.getfixturevalue("data") / "obd-car/OBD-v4.4.dbc"]
    texts = {"simple": [SIMPLE], "opaque": [OPAQUE], "only UDS": [ONLY_UDS]}.get(request.param, [])
    return list(map(dbc_of, texts))


@pytest.mark.parametrize("case", ["obd-coolant-pid-67.log", "obd-on-uds.log"])
def test_hot_coolant_is_a_danger_wherever_it_is_told(case, dbcs):
    values = decoded(CASES / case, *dbcs).values()
    assert 135 in values
    assert pytest.approx(2000, abs=10) in values
    messages = replay(CASES / case, *dbcs)
    assert last(messages, "part/cooling")["state"] == "danger"
    assert last(messages, "vehicle")["state"] == "danger"


@pytest.mark.parametrize(
    ("frame", "part"),
    [
        ("7E8#05 4167 03 82AF", "cooling"),
        ("7E8#05 4167 01 82AF", None),  # The second sensor is not fitted, and its byte is filler.
        ("18FE6900#FFFF 0033 FFFFFFFF", "cooling"),
        ("18FEA400#0036 FFFFFFFFFFFF", "lubrication"),
        ("18FEF700#FFFF FFFF FFFF AA00", "battery"),
    ],
)
def test_a_limit_holds_in_each_place_of_its_quantity(log_of, dbcs, frame, part):
    log = log_of(*["0CF00400#FFFFFF8025FFFFFF", frame] * 30, gap_s=0.25)
    dangers = [name for name, state in alarms(replay(log, *dbcs)) if state == "danger"]
    assert dangers[:1] == ([part] if part else [])


def test_a_full_scale_stretches_manifold_pressure():
    assert decoded(CASES / "obd-rescaled.log")["OBD.ManifoldPressure"] == pytest.approx(
        100, abs=0.5
    )


def test_each_full_scale_of_an_ecu_holds_for_that_ecu(log_of, dbc_of):
    scales = "7E8#06 414F 04 10 40 33", "7E8#06 4150 64 000000"
    answers = [
        "03 410B 80",
        "04 4110 8000",
        "06 4124 4000 2000",
        "06 4134 4000 4000",
        "04 4144 4000",
    ]
    log = log_of(*scales, *(f"{ecu}#{answer}" for answer in answers for ecu in ("7E8", "7E9")))
    values = decoded(log)
    expected = {"ManifoldPressure": (256, 128), "AirFlow": (500, 327.68)}
    expected |= dict.fromkeys(["Lambda1", "PumpCellLambda1", "CommandedLambda"], (1, 0.5))
    for name, pair in expected.items():
        assert (values[f"OBD.{name}"], values[f"OBD@E9.{name}"]) == pytest.approx(pair, rel=1e-4)
    own = decoded(log, dbc_of(SIMPLE))
    assert [own[f"Own.{name}"] for name in ("Boost", "Volts", "Milliamps")] == [156, 2, -32]


def test_a_full_scale_of_zero_is_the_usual_one(log_of):
    log = log_of("7E8#06 414F 00000028", "7E8#06 414F 00000000", "7E8#03 410B 40")
    assert decoded(log)["OBD.ManifoldPressure"] == 64


def test_a_dbc_that_has_the_vehicles_full_scale_is_not_stretched_twice(dbc_of):
    dbc = dbc_of(SIMPLE.replace("(1,-100)", "(1.5686,0)"))
    assert decoded(CASES / "obd-rescaled.log", dbc)["Own.Boost"] == pytest.approx(100, abs=0.5)


def test_a_users_uds_signal_takes_the_full_scale(log_of, dbc_of):
    log = log_of("7E8#07 62F44F 00000033", "7E8#04 62F40B 40")
    assert decoded(log, dbc_of(ONLY_UDS))["Own.Map"] == 128


def test_uds_answers_of_several_dids_and_frames_give_every_reading(log_of):
    values = decoded(
        log_of(
            "7E8#07 62 F40D32 F45C87",
            "18DAF110#1011 62 F40C1AF8 F4",
            "18DAF110#21 68 03 3335 000000",
            "18DAF110#22 00 F405 7B AAAAAA",
            "7E9#07 62 F40D32 F1905A",
            "7EA#04 62 F50D 32",
        )
    )
    assert {name: value for name, value in values.items() if not name.endswith(("ce", "PID"))} == {
        "OBD.VehicleSpeed": 50,
        "OBD.OilTemp": 95,
        "OBD@10.EngineSpeed": 1726,
        "OBD@10.IntakeAirTemp1": 11,
        "OBD@10.IntakeAirTemp2": 13,
        "OBD@10.CoolantTemp": 83,
        "OBD@E9.VehicleSpeed": 50,
    }


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_did_is_missed_only_while_it_is_asked_for(log_of, is_asked):
    speed = ["7DF#03 22F40C 00000000", "7E8#05 62F40C 1F40"]
    coolant = ["7DF#03 22F405 00000000", "7E8#04 62F405 7B"]
    lines = (speed + coolant) * 40 + (speed + coolant[:is_asked]) * 100
    raised = alarms(replay(log_of(*lines, gap_s=0.125)))
    assert raised == [("OBD.CoolantTemp", "faulty")] * is_asked


HONDA = {
    "0166": {"MAFA": "AirFlowA", "MAFB": "AirFlowB"},
    "0167": {"ECT_1": "CoolantTemp1", "ECT_2": "CoolantTemp2"},
    "0168": {"IAT_11": "IntakeAirTemp1", "IAT_12": "IntakeAirTemp2"},
    "0170": {"BP_A_ACT": "BoostPressure"},
}


@pytest.mark.parametrize("command", HONDA)
def test_a_real_cars_answers_give_the_published_values(data, log_of, command):
    text = (data / f"obdb/Honda-Civic/2017/DB33.{command}.yaml").read_text()
    compared = 0
    for case in text.split("- expected_values:")[1:12]:
        published = dict(re.findall(r"(\w+): (-?[\d.]+)\n", case))
        frames = re.findall(r"18DAF110(\w+)", case.replace(" ", ""))
        if not frames or (int(frames[0][:2], 16) == 0x10 and len(frames) == 1):
            continue
        values = decoded(log_of(*(f"18DAF110#{frame[:16]}" for frame in frames)))
        for theirs, ours in HONDA[command].items():
            if published.get(f"{theirs}_SUP") == "0":
                assert f"OBD@10.{ours}" not in values
            elif theirs in published and f"OBD@10.{ours}" in values:
                assert values[f"OBD@10.{ours}"] == pytest.approx(float(published[theirs]), abs=1)
                compared += 1
    assert compared >= 2


def test_park_is_a_gear():
    messages = replay(CASES / "j1939-park.log")
    assert [message for message in messages if message.topic == "event"] == []
    assert last(messages, "sensor/ETC2.CurrentGear")["state"] == "ok"
    assert decoded(CASES / "j1939-park.log")["ETC2.CurrentGear"] == 0xFB - 125


def test_an_indicator_is_a_state_or_no_reading_but_never_a_measure(log_of, dbc_of):
    dbc = dbc_of(
        'VERSION ""\nBU_: X\nBO_ 2348876549 TC1: 8 X\n'
        ' SG_ Mode : 8|8@1+ (1,0) [0|0] "" X\n'
        ' SG_ Wanted : 16|8@1+ (1,-125) [0|0] "gear" X\n'
        ' SG_ Warmth : 24|8@1+ (1,-40) [0|0] "degC" X\n'
        ' SG_ Other : 32|8@1+ (1,0) [0|0] "" X\n'
        'BA_DEF_ "ProtocolType" STRING ;\nBA_ "ProtocolType" "J1939";\n'
        'VAL_ 2348876549 Mode 251 "Limp home";\nVAL_ 2348876549 Warmth 251 "Reserved";\n'
    )
    values = decoded(log_of("0C010305#FF FBFCFBFB FFFFFF", "18F00F00#00FB FFFFFFFFFFFF"), dbc)
    assert values == {
        "TC1.Mode": 251,
        "TC1.Wanted": 0xFC - 125,
        "TC1.Warmth": None,
        "TC1.Other": None,
        "AT1OG1.OutletNox": None,
    }
