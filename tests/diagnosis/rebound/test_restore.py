"""A standing fault heals only by good readings."""

import pytest

from tests.diagnosis.rebound.test_check import LEARNED
from tests.support.sensors import Run, during
from tests.support.traffic import DBC, send
from vgatewayd.config.signal import SignalNote
from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.windows import FAULTY


@pytest.fixture
def dbcs(tmp_path):
    (tmp_path / "test.dbc").write_text(DBC)
    return [tmp_path / "test.dbc"]


def fault(name, **evidence):
    return TestResult(0, "sensor", name, "faulty", "", evidence=evidence)


def test_it_heals_after_ten_seconds_of_good_readings(dbcs):
    run = Run(dbcs, standing=[fault("Engine.CoolantTemp", value=-40), fault("Gone.Signal")])
    run.hear(send("Engine", 0, 2))
    assert run.cells["state"][run.catalog.column("Engine.CoolantTemp")] == FAULTY
    assert run.hear(send("Engine", 2, 20)).states("Engine.CoolantTemp") == [("ok", 10.5)]


@pytest.mark.parametrize(
    "frames",
    [
        send("Wheels", 0, 60),
        send("Body", 0, 60, CabinTemp=-40),
        send("Body", 0, 60, CabinTemp=87),
        send("Body", 0, 8) + send("Body", 100, 108),
    ],
    ids=["silent", "at its rail", "no reading", "short drives"],
)
def test_it_stands_with_no_second_change(dbcs, frames):
    run = Run(dbcs, standing=[fault("Body.CabinTemp", value=-40)]).hear(frames)
    assert run.states("Body.CabinTemp") == []
    assert run.cells["state"][run.catalog.column("Body.CabinTemp")] == FAULTY


def test_a_road_speed_that_fell_to_zero_must_move_to_heal(dbcs):
    run = Run(dbcs, {"Wheels.Speed": LEARNED}).hear(
        send("Wheels", 0, 20, Speed=during(0, 5, 50, 0))
    )
    run = run.restarted(run.alarms).hear(send("Wheels", 0, 60, Speed=during(0, 30, 0, 1)))
    assert run.states("Wheels.Speed") == [("ok", 40.0)]


@pytest.mark.parametrize(
    ("standing", "alive", "states"),
    [
        ([fault("Engine.Alive", value=3)], 3, []),
        ([fault("Engine.Alive", value=3)], lambda time: round(time * 10) % 16, ["ok"]),
        ([], 3, ["unavailable", "faulty"]),
    ],
)
def test_a_counter_is_ok_only_once_it_counts(dbcs, standing, alive, states):
    run = Run(dbcs)
    run.catalog = Catalog(run.vehicle.directory, [SignalNote(name="Engine.Alive", counter=True)])
    run.collector = Collector(run.catalog)
    run.collector.restore(standing)
    run.hear(send("Engine", 0, 30, Alive=alive))
    assert [state for state, _ in run.states("Engine.Alive")] == states
