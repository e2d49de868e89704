"""`simulate --days`."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest


def test_the_logs_are_dated_and_replay_with_no_dbc(cli):
    cli("simulate --days 2 --start 2030-07-01 --obd --out days")
    logs = sorted(Path("days").iterdir())
    assert len(logs) in (2, 4)
    for log in logs:
        first = float(gzip.decompress(log.read_bytes())[1:18])
        assert log.name == f"{datetime.fromtimestamp(first, UTC):2030-07-%d-%H%M}.log.gz"
    records = [json.loads(line) for line in cli(f"replay {logs[0]}").out.splitlines()]
    states = {each["topic"].rpartition("/")[2]: each["payload"].get("state") for each in records}
    assert states["OBD.CoolantTemp"] == "ok"


def test_a_folder_with_files_in_it_needs_force(cli):
    Path("days").mkdir()
    Path("days/mine.txt").write_text("mine")
    assert "is not empty" in cli("simulate --days 2 --obd --out days", 2).err
    cli("simulate --days 2 --obd --out days --force")
    assert Path("days/mine.txt").read_text() == "mine"
    assert "cannot be written" in cli("simulate --days 2 --out days/mine.txt --force", 2).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--days 3", "needs a folder"),
        ("--days 3 --out a --scenario overheating", "goes with none of"),
        ("--days 3 --out a --duration 60", "goes with none of"),
        ("--out a --wear seeping-tyre", "need --days"),
        ("--out a --vehicle 2", "need --days"),
        ("--days 3 --out a --wear seeping-tyre", "an earlier --wear-from"),
        ("--days 99 --out a --wear seeping-tyre --obd", "no OBD-II reading shows"),
        ("--days 3 --out a --start 1900-01-01", "1970 to 2199"),
    ],
)
def test_options_that_do_not_fit_are_refused(cli, options, cause):
    assert cause in " ".join(cli(f"simulate {options}", 2).err.split())
    assert not Path("a").exists()
