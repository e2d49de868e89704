"""A model of one drive, on other days of the simulated vehicle."""

import pytest

from tests.support import toy_vehicle as toy
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.learning.learn import learn
from vgatewayd.pipeline.replay import Replay
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.simulation.drive import DBC, simulate_drive
from vgatewayd.simulation.faults import Damage, Failure, PartFault, SensorFault
from vgatewayd.simulation.traffic import write_log

pytestmark = pytest.mark.slow

LEARNED_DAY = 11  # The engine is warm from the start, and the headlamps stay off.


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    log, vehicle = (
        tmp_path_factory.mktemp("drives") / "a.log",
        load_vehicle(log_config([DBC], None)),
    )
    write_log(simulate_drive(LEARNED_DAY, 3600).batches(), log)
    model = learn([log], vehicle, effort=0.15).model

    def messages(seed, *faults):
        write_log(simulate_drive(seed, 600, faults).batches(), log)
        return [each for step in Replay(log, vehicle, model).steps() for each in step.messages]

    return messages


def test_other_days_raise_no_alarm_and_leave_parts_unknown(replay):
    messages = [message for seed in range(100, 108) for message in replay(seed)]
    assert toy.alarms(messages) == []
    unknown = {
        event["name"]
        for topic, event, _ in messages
        if topic == "event" and event["reason"].startswith("Unfamiliar conditions")
        if event["state"] == "unknown"
    }
    assert {"engine", "lights"} <= unknown


@pytest.mark.parametrize(
    ("fault", "suspect"),
    [
        (PartFault(200, Damage.ALTERNATOR), "Voltage"),
        (PartFault(200, Damage.OIL_PRESSURE), "EngineOil.Pressure"),
        (PartFault(12, Damage.OIL_PRESSURE), "EngineOil.Pressure"),
        (SensorFault(200, "Engine.Torque", Failure.STUCK), "Engine.Torque"),
        (SensorFault(200, "Engine.Pedal", Failure.NOISE), "Engine.Pedal"),
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", [100, 101])
def test_a_gross_fault_is_still_found(replay, seed, fault, suspect):
    first, *_ = toy.alarms(replay(seed, fault))
    assert first["suspects"][0].endswith(suspect)
