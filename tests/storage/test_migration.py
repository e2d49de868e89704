"""`format-1` is a state folder that the daemon and the `reset` of that format wrote."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.state import history_of, on_disk, opened, standing, waiting
from vgatewayd.buses.logs import read_log
from vgatewayd.config.root import Config
from vgatewayd.storage.recordings import Recordings

STANDING = {("Probe0.Temperature", "faulty"), ("engine", "danger"), ("SPN 110 FMI 16", "active")}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "state")


def old_events(folder):
    with closing(sqlite3.connect(folder / "spool-van.sqlite")) as old:
        return [json.loads(text) for (text,) in old.execute("SELECT payload FROM event")]


def test_events_faults_recordings_and_a_waiting_reset_are_all_taken_over(folder):
    events = old_events(folder)
    for _ in range(2):
        with opened(folder) as writer:
            *spooled, reset = waiting(writer)
            assert spooled == events
            assert (reset["name"], reset["reason"]) == ("Probe1.Temperature", "It was reset.")
            assert {(fault["name"], fault["state"]) for fault in standing(writer)} == STANDING
    assert {path.name for path in folder.iterdir()} == {
        "drives",
        "spool-van.lock",
        "state-van.sqlite",
    }
    assert [event["id"] for event in on_disk(folder, "event")[:-1]] == [e["id"] for e in events]
    config = Config(state_dir=folder, bus=[{"name": "can", "channel": "can0"}])
    [drive] = Recordings(config).scan().drives
    assert sum(map(len, read_log(drive.log, lambda _: 0, Counter()))) == 248


def test_history_reads_it_as_it_is_and_the_ids_last(folder):
    before = history_of(folder, None)["problems"]
    assert not (folder / "state-van.sqlite").exists()
    with opened(folder):
        pass
    after = history_of(folder)["problems"]
    assert [each["id"] for each in before] == [each["id"] for each in after]
    assert {(each["name"], each["state"]) for each in after if not each["ended"]} == STANDING


def test_a_damaged_old_spool_is_kept_and_its_intact_rows_are_taken(folder):
    spool, events = folder / "spool-van.sqlite", old_events(folder)
    spool.write_bytes(damaged := spool.read_bytes().replace(b"Probe0", b"Probe9"))
    with opened(folder) as writer:
        intact = [event for event in events if "Probe0" not in json.dumps(event)]
        assert waiting(writer)[: len(intact)] == intact
        assert waiting(writer)[-1]["state"] == "damaged"
    assert (folder / "spool-van.sqlite.damaged-1").read_bytes() == damaged
