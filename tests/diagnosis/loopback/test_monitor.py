from itertools import pairwise

import pytest

from tests.support.onboard import Bench, frames_of
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import NO_FRAMES

DBC = """
BO_ 256 Heat: 8 Engine
 SG_ Coolant : 0|8@1+ (1,-40) [-40|215] "degC" Vector__XXX
 SG_ Oil : 8|8@1+ (1,-40) [-40|215] "degC" Vector__XXX
BO_ 512 Wheels: 8 Brakes
 SG_ Speed : 0|16@1+ (0.01,0) [0|655] "km/h" Vector__XXX
"""
PROBE = '[[probe]]\nbus = "car"\nnode = "Engine"\nrequest_id = 0x600\nresponse_id = 0x601\n'
ENGINE, BRAKES = "100#7878", "200#0000"
BLAMED = [("Heat.Coolant", "faulty"), ("Heat.Oil", "faulty")]


def echo(frames):
    answers = frames.copy()
    answers["id"] += 1
    return answers


@pytest.fixture
def bench_with(tmp_path):
    def make(tables=PROBE, **options):
        (tmp_path / "car.dbc").write_text(f'VERSION ""\nBU_: Engine Brakes\n{DBC}')
        bench = Bench(tables, [tmp_path / "car.dbc"], **options)
        bench.broadcast = frames_of(ENGINE, BRAKES)
        bench.run(1)
        return bench

    return make


def flags(bench):
    evidence = bench.client.evidence("Heat.Coolant")
    return evidence["executed"], evidence["normal"]


def test_with_transmission_off_the_evidence_says_that_it_is_passive(bench_with):
    bench = bench_with(transmit=False)
    bench.doubt("Heat.Coolant")
    assert bench.run(10) == []
    assert flags(bench) == (False, None)
    assert "passive" in bench.client.evidence("Heat.Coolant")["result"]


def test_only_a_doubted_sensor_with_a_probe_causes_a_frame(bench_with):
    bench = bench_with()
    bench.doubt("Wheels.Speed")
    bench.doubt("Heat.Oil", "ok")
    assert bench.run(10) == []


def test_an_echo_proves_the_node_and_clears_no_sensor(bench_with):
    bench = bench_with()
    bench.answer = echo
    bench.doubt("Heat.Coolant")
    assert len(bench.run(20)) == 1
    assert [(v.kind, v.name, v.state) for v in bench.verdicts] == [
        ("loopback", "Engine", "answered")
    ]
    assert flags(bench) == (True, True)


def test_a_lost_answer_is_retried_with_a_new_nonce(bench_with):
    bench = bench_with()
    bench.answer = lambda frames: echo(frames) if len(bench.sent) == 3 else NO_FRAMES
    bench.doubt("Heat.Coolant")
    assert len({text for _, text in bench.run(5)}) == 3
    assert bench.states("loopback") == [("Engine", "answered")]
    assert bench.states("sensor") == []


@pytest.mark.parametrize(
    ("answer", "result"), [(NO_FRAMES, "timed out"), (frames_of("601#0011223344556677"), "wrong")]
)
def test_a_missing_or_wrong_answer_blames_the_node_until_it_answers(bench_with, answer, result):
    bench = bench_with()
    bench.answer = lambda _: answer
    bench.doubt("Heat.Coolant")
    assert len(bench.run(2)) == 3
    assert (bench.states("loopback"), bench.states("sensor")) == ([("Engine", result)], BLAMED)
    assert flags(bench) == (True, False)
    bench.answer = echo
    bench.run(5)
    assert bench.states("sensor")[2:] == [(name, "ok") for name, _ in BLAMED]


def test_an_unconfirmed_frame_blames_the_bus_and_no_sensor(bench_with):
    bench = bench_with()
    bench.confirms = False
    bench.doubt("Heat.Coolant", "faulty")
    bench.run(2)
    assert flags(bench) == (False, None)
    bench.confirms, bench.answer = True, echo
    bench.run(5)
    assert bench.states("bus") == [("car", "faulty"), ("car", "ok")]
    assert bench.states("sensor") == []


@pytest.mark.parametrize(("state", "blamed"), [("suspect", []), ("faulty", BLAMED)])
def test_a_silent_node_may_only_be_switched_off(bench_with, state, blamed):
    bench = bench_with()
    bench.broadcast = frames_of(BRAKES)
    bench.doubt("Heat.Coolant", state)
    bench.run(2)
    assert bench.states("sensor") == blamed


@pytest.mark.parametrize("confirms", [True, False])
def test_a_bus_that_falls_asleep_is_not_judged_and_not_woken(bench_with, confirms):
    bench = bench_with()
    bench.broadcast, bench.confirms = NO_FRAMES, confirms
    bench.doubt("Heat.Coolant", "faulty")
    bench.run(10)
    bench.doubt("Heat.Oil", "faulty")
    assert bench.run(3600) == []
    assert bench.states("sensor") == bench.states("bus") == []


def test_wrong_answers_do_not_keep_a_bus_awake(bench_with):
    bench = bench_with()
    bench.answer = lambda _: frames_of("601#00")
    bench.doubt("Heat.Coolant")
    bench.run(2)
    bench.broadcast = NO_FRAMES
    assert bench.run(3600) == []


def test_probes_are_rate_limited(bench_with):
    bench = bench_with()
    bench.answer = echo
    for _ in range(100):
        bench.doubt("Heat.Coolant")
        bench.doubt("Heat.Oil")
        bench.run(0.2)
    assert len(bench.sent) == 4
    assert min(b - a for (a, _), (b, _) in pairwise(bench.sent)) >= 5


def test_a_dead_node_is_asked_ever_more_rarely(bench_with):
    bench = bench_with()
    bench.doubt("Heat.Coolant")
    assert len(bench.run(150)) == 3 * 5


@pytest.mark.parametrize("answer", ["601#027E00", "601#037F3E11"])
def test_tester_present_is_answered_even_by_a_refusal(bench_with, answer):
    bench = bench_with(PROBE + 'method = "tester_present"')
    bench.answer = lambda _: frames_of(answer)
    bench.doubt("Heat.Coolant")
    assert [text for _, text in bench.run(2)] == ["600#023E000000000000"]
    assert bench.states("loopback") == [("Engine", "answered")]


def test_an_ecu_that_never_knew_tester_present_is_not_blamed_for_that(bench_with):
    bench = bench_with(PROBE + 'method = "tester_present"')
    bench.doubt("Heat.Coolant", "faulty")
    assert len(bench.run(30)) == 3
    assert bench.states("sensor") == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"car"', '"van"', 'no CAN bus is named "van"; use one of car'),
        ("Engine", "Motor", 'sent by "Motor"; give Brakes, Engine, an address'),
        ("node", 'messages = ["Het"]\nnode', 'has no message "Het"'),
    ],
)
def test_a_probe_of_nothing_is_refused(bench_with, old, new, message):
    with pytest.raises(InputError, match=message):
        bench_with(PROBE.replace(old, new))
