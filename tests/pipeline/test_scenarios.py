"""What `replay` publishes for each of the simulator's scenarios, against a reviewed reference.

After a change that is meant to alter a verdict, run this file with UPDATE_REFERENCES=1 and read the
diff. Processors round differently, so a time may be one tick out, and no other number is compared.
"""

import os
import re
from pathlib import Path

import pytest

from tests.support.days import demo_model
from vgatewayd import DATA
from vgatewayd.config.root import load_config
from vgatewayd.pipeline.replay import Replay
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.simulation.drive import simulate_drive
from vgatewayd.simulation.faults import SCENARIOS
from vgatewayd.simulation.traffic import write_log

REFERENCES = Path(__file__).with_name("scenarios")
DURATION_S, TICK_S = 150, 2


def transcript(messages):
    """Every event, and then the last state of the vehicle and of each part."""
    start, lines, states = messages[0].payload["time"], [], {}
    for topic, payload, _ in messages:
        if topic == "event":
            suspects = ",".join(payload["suspects"]) or "-"
            what = f"{payload['kind']} {payload['name']} {payload['previous']}>{payload['state']}"
            lines.append(f"{payload['time'] - start:.1f} {what} {suspects} {payload['reason']}")
        elif topic == "vehicle" or topic.startswith("part/"):
            states[topic] = payload["state"]
    return lines + [f"{DURATION_S} {topic} {state}" for topic, state in sorted(states.items())]


def times_and_words(lines):
    pairs = [line.split(" ", 1) for line in lines]
    return [float(t) for t, _ in pairs], [re.sub(r"-?\d[\d.]*", "#", text) for _, text in pairs]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_gives_its_reference(scenario, tmp_path):
    log, reference = tmp_path / "drive.log", REFERENCES / f"{scenario}.txt"
    write_log(simulate_drive(0, DURATION_S, SCENARIOS[scenario], lead_in_s=600).batches(), log)
    replay = Replay(log, load_vehicle(load_config(DATA / "config/demo.toml")), demo_model())
    lines = transcript([message for step in replay.steps() for message in step.messages])
    if os.environ.get("UPDATE_REFERENCES"):
        reference.write_text("\n".join(lines) + "\n", encoding="utf-8")
    times, words = times_and_words(lines)
    right_times, right_words = times_and_words(reference.read_text(encoding="utf-8").splitlines())
    assert words == right_words
    assert times == pytest.approx(right_times, abs=TICK_S)
