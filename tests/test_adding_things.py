"""Runs the examples under "Adding things" in docs/architecture.md."""

import asyncio
import gzip
import importlib
import re
from pathlib import Path

import pytest

from vgatewayd.buses.logs.drives import log_config
from vgatewayd.core.errors import InputError
from vgatewayd.pipeline.replay import Replay
from vgatewayd.runtime.outputs import OutputGroup, open_outputs
from vgatewayd.signals.vehicle import load_vehicle

PAGE = Path(__file__).parents[1] / "docs/architecture.md"
EXAMPLE = re.compile(r"```python\n(.*?)^# in (\S+)\.py\n((\w+)\[.*?)```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def add(monkeypatch):
    """Runs the example that adds to a table. The table is as before once the test ends."""
    examples = EXAMPLE.findall(PAGE.read_text().partition("## Adding things")[2])

    def run(table):
        [(file, path, entry)] = [example[:3] for example in examples if example[3] == table]
        module = importlib.import_module(path.replace("/", "."))
        monkeypatch.setattr(module, table, dict(getattr(module, table)))
        names = {}
        exec(file, names)
        exec(entry, vars(module) | names)

    return run


def answers(line="({:.2f}) can0 7E8#{}\n"):
    """A minute of engine speeds, which are above 5000 rpm from the 21st to the 40th second."""
    for tenth in range(600):
        rpm = 6010 - 10 * abs(tenth - 300)
        yield line.format(1_700_000_000 + tenth / 10, f"04410C{4 * rpm:04X}000000")


def replay(log, content):
    log.write_bytes(content)
    return Replay(log, load_vehicle(log_config([], None, [log])), None)


def engine_states(drive):
    messages = [message for step in drive.steps() for message in step.messages]
    events = [payload for topic, payload, _ in messages if topic == "event"]
    return [
        (event["state"], event["evidence"]["judge"], int(event["time"]) % 100)
        for event in events
        if event["name"] == "engine"
    ]


def test_the_monitor_reports_a_fault_and_its_end(add, tmp_path):
    log, content = tmp_path / "drive.log", "".join(answers()).encode()
    assert engine_states(replay(log, content)) == []
    add("MONITORS")
    assert engine_states(replay(log, content)) == [
        ("check", "overspeed", 20),
        ("unknown", "model", 40),  # Only a model can call a part safe.
    ]


def test_the_output_gets_the_steps(add, tmp_path, capsys):
    add("MONITORS")
    add("OUTPUTS")
    drive = replay(tmp_path / "drive.log", "".join(list(answers())[:300]).encode())

    async def rings():
        outputs = open_outputs(drive.pipeline, None, None, None, [])
        group = OutputGroup(outputs, asyncio.Future())
        for step in drive.steps():
            group.take(step)
        await group.stop()

    asyncio.run(rings())
    assert "\aA fault is confirmed." in capsys.readouterr().out


def test_the_log_format_is_read_like_any_other(add, tmp_path):
    content = gzip.compress("".join(answers("{:.2f}|can0|7E8|{}\n")).encode())
    with pytest.raises(InputError, match="is not a CAN log"):
        replay(tmp_path / "drive.gz", content)
    add("FORMATS")
    add("MONITORS")
    as_candump = engine_states(replay(tmp_path / "drive.log", "".join(answers()).encode()))
    assert engine_states(replay(tmp_path / "drive.gz", content)) == as_candump != []
