"""What lamps make of parts, within a run and across a restart."""

import json
import uuid
from dataclasses import replace

import pytest

from tests.diagnosis.codes.test_readings import CASES
from tests.onboard.test_replay import last, replay
from tests.support.onboard import frames_of, make_catalog, make_listener
from vgatewayd.pipeline.pipeline import Counts, Pipeline
from vgatewayd.signals.vehicle import load_vehicle

OIL_AMBER, OIL_RED, CLEAR = "04ff 64000101 ffff", "10ff 64000101 ffff", "00ff 00000000 ffff"
HOT, MIL_ON, MIL_OFF = "7E8#04 4301 0217", "7E8#06 4101 81000000", "7E8#06 4101 00000000"


def parts(listener, *lines):
    verdicts = listener.hear(frames_of(*lines))[1]
    return [(verdict.name, verdict.state) for verdict in verdicts if verdict.kind == "part"]


@pytest.fixture(params=["with its protocol", "without"])
def restarted(request):
    """A new listener, given what still stood after these frames."""

    def restart(*lines):
        verdicts = make_listener().hear(frames_of(*lines))[1]
        latest = {(v.name, v.kind == "dtc" and v.evidence["source"]): v for v in verdicts}
        dropped = "protocol" if request.param == "without" else None
        listener = make_listener()
        listener.restore(
            replace(v, evidence={key: v.evidence[key] for key in v.evidence if key != dropped})
            for v in latest.values()
            if v.state in ("active", "check", "danger")
        )
        return listener

    return restart


def test_an_amber_lamp_makes_the_vehicle_drivable_with_no_model():
    messages = replay(CASES / "j1939-amber-lamp.log")
    assert last(messages, "part/lubrication")["state"] == "check"
    assert last(messages, "vehicle")["state"] == "drivable"
    assert "lamp" in last(messages, "vehicle")["reason"]


@pytest.mark.parametrize(
    ("lines", "part"),
    [
        ([MIL_ON], "engine"),
        (["7E8#02 4300", MIL_ON], "engine"),
        (["7E8#04 4301 1234", MIL_ON], "engine"),
        (["7E8#04 4701 0217", MIL_ON], "engine"),
        (["7E9#06 4101 81000000"], "transmission"),
        (["7E8#07 62F401 81000000"], "engine"),
        (["18FECA0B#04ff 00000000 ffff"], "brakes"),
        (["18FECA00#01ff 00f0ff05 ffff"], "engine"),
    ],
)
def test_a_lamp_with_no_known_code_asks_for_a_check_of_its_ecus_part(lines, part):
    assert parts(make_listener(), *lines) == [(part, "check")]


def test_the_lamp_moves_to_its_code_once_that_is_read():
    listener = make_listener()
    assert parts(listener, MIL_ON) == [("engine", "check")]
    assert parts(listener, HOT) == [("engine", "safe"), ("cooling", "check")]


def test_clearing_the_codes_blames_no_other_part_on_the_way():
    listener = make_listener()
    assert parts(listener, HOT, MIL_ON) == [("cooling", "check")]
    assert parts(listener, "7E8#02 4300", "7E8#02 4700") == []
    assert parts(listener, MIL_OFF) == [("cooling", "safe")]


def test_lamps_that_are_not_available_heal_nothing():
    lines = f"18FECA00#{OIL_RED}", "18FECA00#ffff ffffffff ffff"
    assert parts(make_listener(), *lines) == [("lubrication", "danger")]


@pytest.mark.parametrize(
    ("lit", "off", "part"),
    [
        ([f"18FECA00#{OIL_RED}"], f"18FECA00#{CLEAR}", "lubrication"),
        (["18FECA0B#10ff 00000000 ffff"], f"18FECA0B#{CLEAR}", "brakes"),
        ([HOT, MIL_ON], MIL_OFF, "cooling"),
        ([MIL_ON], MIL_OFF, "engine"),
    ],
)
def test_a_lamp_stands_through_a_restart_until_its_own_ecu_puts_it_out(restarted, lit, off, part):
    assert parts(restarted(*lit), off) == [(part, "safe")]
    listener = restarted(*lit)
    others = f"18FECA03#{CLEAR}", f"18FECAE8#{CLEAR}", "7E9#06 4101 00000000", "18DAF100#02 4300"
    assert parts(listener, *others, *lit) == []
    assert parts(listener, off) == [(part, "safe")]


def test_another_ecu_cannot_lower_a_restored_red_lamp(restarted):
    listener = restarted(f"18FECA00#{OIL_RED}")
    assert parts(listener, f"18FECA01#{OIL_AMBER}", f"18FECA01#{CLEAR}") == []
    assert parts(listener, f"18FECA01#{OIL_AMBER}", f"18FECA00#{CLEAR}") == [
        ("lubrication", "check")
    ]


def test_a_part_that_two_ecus_raised_needs_both_to_heal(restarted):
    listener = restarted(f"18FECA01#{OIL_AMBER}", f"18FECA00#{OIL_RED}")
    assert parts(listener, f"18FECA00#{CLEAR}") == [("lubrication", "check")]
    assert parts(listener, f"18FECA01#{CLEAR}") == [("lubrication", "safe")]


def test_the_red_lamp_keeps_to_its_own_code_after_a_restart(restarted):
    both = "1CECFF00#200a0002ffcafe00", "1CEBFF00#0114ff6e00000164", "1CEBFF00#02000101ffffffff"
    assert parts(restarted("18FECA00#04ff 6e000001 ffff", *both), *both) == []


def test_the_vehicle_is_in_danger_from_run_to_run_until_the_red_lamp_goes_out():
    saved = {}

    def run(line):
        pipeline = Pipeline(load_vehicle(make_catalog()[0]), None, Counts(), uuid.uuid4())
        pipeline.start(0, json.loads(json.dumps(list(filter(None, saved.values())))))
        pipeline.enqueue(frames_of(*[line] * 60, gap_s=1), 60)
        step = pipeline.advance(60)
        saved.update(step.faults)
        return last(step.messages, "vehicle")["state"]

    assert run(f"18FECA00#{OIL_RED}") == "danger"
    assert run(f"18FECA01#{OIL_AMBER}") == "danger"
    assert run(f"18FECA00#{CLEAR}") == "drivable"
    assert run(f"18FECA01#{CLEAR}") == "unknown"
    assert not any(saved.values())
