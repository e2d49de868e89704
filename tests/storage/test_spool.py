import asyncio
import json
import random
import shutil
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.events import as_fault, event, running, step, until
from vgatewayd.cli import build_app
from vgatewayd.core.errors import InputError
from vgatewayd.pipeline.step import Step
from vgatewayd.storage import spool as spool_module
from vgatewayd.storage import spool_file
from vgatewayd.storage.spool import Spool
from vgatewayd.storage.spool_faults import request_reset
from vgatewayd.storage.spool_file import read_rows

FILE = "spool-van.sqlite"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for delay in ("GATHER_S", "TIDY_S", "RETRY_S"):
        monkeypatch.setattr(spool_module, delay, 0.01)


def opened(folder, vehicle="van", drops=None, **options):
    return Spool(folder, vehicle, Counter() if drops is None else drops, **options)


def waiting(spool):
    return [json.loads(payload) for _, payload in spool.oldest(len(spool))]


def on_disk(folder):
    return [json.loads(payload) for payload in read_rows(folder / FILE)[0]["event"].values()]


def saved(folder, *events):
    with opened(folder) as spool:
        spool.take(step(*events))
    return list(events)


def test_events_are_on_disk_without_a_clean_stop_and_leave_when_acknowledged(tmp_path):
    events = [event(state=state) for state in ("faulty", "ok", "unavailable", "faulty")]

    async def drive():
        with opened(tmp_path) as spool:
            async with running(spool):
                spool.take(step(*events))
                await until(lambda: on_disk(tmp_path) == events)
                spool.remove(spool.oldest(1)[0][0])
                await until(lambda: on_disk(tmp_path) == events[1:])

    asyncio.run(drive())
    events += saved(tmp_path, event("Next.Run"))
    with opened(tmp_path) as spool:
        assert waiting(spool) == events[1:]


def test_states_and_events_that_are_acknowledged_at_once_write_nothing(tmp_path):
    async def drive():
        with opened(tmp_path) as spool:
            async with running(spool):
                for _ in range(5):
                    spool.take(step(event(state="ok"), vehicle={"state": "good"}))
                    spool.remove(spool.oldest(1)[0][0])
                    await asyncio.sleep(0.02)

    asyncio.run(drive())
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [0]


def test_a_stalled_disk_holds_up_nothing(tmp_path, monkeypatch):
    stalled, recovered, connect = threading.Event(), threading.Event(), spool_file._connect

    def stall(path):
        stalled.set()
        assert recovered.wait(120)
        return connect(path)

    async def drive():
        with opened(tmp_path) as spool:
            async with running(spool):
                spool.take(step(event()))
                await until(stalled.is_set)
                spool.take(step(event()))
                assert len(waiting(spool)) == 2
                recovered.set()

    monkeypatch.setattr(spool_file, "_connect", stall)
    asyncio.run(drive())
    assert len(on_disk(tmp_path)) == 2


def test_faults_stand_until_they_heal_even_once_delivered(tmp_path):
    standing = [
        event("engine", "danger", "check", "part"),
        event("P0133", "active", None, "dtc", source=1),
        event("A.Broken"),
    ]
    with opened(tmp_path) as spool:
        spool.take(step(event("engine", "check", "safe", "part"), event("A.Healed"), *standing))
        spool.take(step(event("P0133", "active", None, "dtc", source=2)))
        spool.take(step(event("P0133", "cleared", "active", "dtc", source=2)))
        spool.take(step(event("A.Healed", "ok", "faulty"), event("can0", "down", "up", "bus")))
        for number, _ in spool.oldest(99):
            spool.remove(number)
    with opened(tmp_path) as spool:
        assert (len(spool), spool.standing_faults()) == (0, list(map(as_fault, standing)))


RANKED = [("ok", "unavailable"), ("ok", "faulty"), ("faulty", "ok"), ("danger", "check")]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3), min_size=8, max_size=40))
def test_past_the_cap_the_least_important_go_first_and_are_counted(tmp_path_factory, ranks):
    events = [event(f"A.{n}", *RANKED[rank]) for n, rank in enumerate(ranks)]
    for each in events:  # of one size
        each["reason"] = "x" * (500 - len(json.dumps(each | {"reason": ""}, separators=",:")))
    drops = Counter()
    with opened(tmp_path_factory.mktemp("cap"), drops=drops, max_mb=0.0026) as spool:
        spool.take(step(*events))
        kept = sorted(range(len(ranks)), key=lambda n: (ranks[n], n))[-5:]
        assert waiting(spool) == [events[n] for n in sorted(kept)]
    assert drops == {"spool_full": len(events) - 5}


def test_a_full_disk_is_reported_and_caught_up_with(tmp_path, monkeypatch):
    connect = spool_file._connect

    def full(path):
        database = connect(path)
        database.execute("PRAGMA max_page_count = 1")
        return database

    async def drive():
        with opened(tmp_path) as spool:
            async with running(spool):
                spool.take(step(*(event(f"A.{n}") for n in range(100))))
                await until(lambda: waiting(spool)[-1]["state"] == "failing")
                assert "disk is full" in waiting(spool)[-1]["reason"]
                monkeypatch.setattr(spool_file, "_connect", connect)
                await until(lambda: len(on_disk(tmp_path)) == 103)

    saved(tmp_path, event())
    monkeypatch.setattr(spool_file, "_connect", full)
    asyncio.run(drive())
    assert [each["state"] for each in on_disk(tmp_path)[-2:]] == ["failing", "ok"]
    assert not list(tmp_path.glob("*damaged*"))


def test_a_state_folder_that_cannot_be_made_leaves_the_spool_in_memory(tmp_path):
    async def drive():
        with opened(tmp_path / "file/state") as spool:
            async with running(spool):
                spool.take(step(event()))
                await until(lambda: [e["state"] for e in waiting(spool)] == ["faulty", "failing"])

    (tmp_path / "file").touch()
    asyncio.run(drive())


@pytest.mark.parametrize("seed", range(20))
def test_damage_is_never_taken_for_an_event_and_the_file_is_kept(tmp_path, seed):
    events = saved(tmp_path, *(event(f"A.{n}", "ok") for n in range(60)))
    content, chance = bytearray((tmp_path / FILE).read_bytes()), random.Random(seed)
    start = chance.randrange(1, 200 if seed % 2 else len(content))
    length = chance.choice([1, 50, 5000])
    content[start : start + length if seed % 5 else None] = chance.randbytes(length)
    (tmp_path / FILE).write_bytes(content)
    with opened(tmp_path) as spool:
        spool.add(later := event())
        found = waiting(spool)
    salvaged = [each for each in found if each["kind"] != "spool" and each != later]
    assert salvaged == [each for each in events if each in salvaged]
    if salvaged != events:
        assert found[-2]["state"] == "damaged"
        assert (tmp_path / f"{FILE}.damaged-1").read_bytes() == content
    assert on_disk(tmp_path) == found


def test_one_changed_letter_costs_one_event(tmp_path):
    events = saved(tmp_path, event("A.First", "ok"), event("A.Second", "ok"))
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes().replace(b"First", b"Worst"))
    with opened(tmp_path) as spool:
        second, report = waiting(spool)
    assert (second, report["state"]) == (events[1], "damaged")


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"?" * 5000)])
def test_a_file_lost_while_running_is_written_anew(tmp_path, spoil):
    events = [event("A.First"), event("A.Second")]

    async def drive():
        with opened(tmp_path) as spool:
            async with running(spool):
                spool.add(events[0])
                await until(lambda: on_disk(tmp_path))
                spoil(tmp_path / FILE)
                spool.add(events[1])
                await until(lambda: on_disk(tmp_path)[:2] == events)

    asyncio.run(drive())


def test_a_spool_of_format_1_is_read(tmp_path):
    shutil.copy(Path(__file__).parent / "spool-format-1.sqlite", tmp_path / FILE)
    with opened(tmp_path) as spool:
        assert [(each["name"], each["state"]) for each in waiting(spool)] == [
            ("Engine.CoolantTemp", "faulty"),
            ("P0133", "cleared"),
        ]
        assert [each["name"] for each in spool.standing_faults()] == [
            "engine",
            "Engine.CoolantTemp",
        ]


def test_a_spool_of_format_1_is_migrated_whole(tmp_path):
    shutil.copy(Path(__file__).parent / "spool-format-1.sqlite", tmp_path / FILE)
    with opened(tmp_path) as spool:
        events, faults = waiting(spool), spool.standing_faults()
        spool.take(Step(0.0, remembered={"known": 1}))
    with opened(tmp_path) as spool:
        assert (waiting(spool), spool.standing_faults()) == (events, faults)
        assert spool.remembered() == {"known": 1}


def test_a_spool_of_a_later_format_is_kept_and_both_versions_are_named(tmp_path):
    saved(tmp_path, event())
    with closing(sqlite3.connect(tmp_path / FILE)) as database:
        database.execute("PRAGMA user_version = 3")
    content = (tmp_path / FILE).read_bytes()
    with opened(tmp_path) as spool:
        assert "version 3, and this program reads 2" in waiting(spool)[0]["reason"]
    assert (tmp_path / f"{FILE}.damaged-1").read_bytes() == content


def test_a_cloned_card_does_not_report_its_originals_events(tmp_path):
    events = saved(tmp_path, event())
    with opened(tmp_path, "../van/2") as clone, opened(tmp_path) as original:
        assert (waiting(clone), clone.standing_faults()) == ([], [])
        assert waiting(original) == events


def test_two_daemons_cannot_share_a_spool(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="another vgatewayd"):
        opened(tmp_path)


def test_reset_reaches_a_running_daemon(tmp_path):
    faults = list(map(as_fault, saved(tmp_path, event("A.Mended"), event("A.Broken"))))

    async def drive():
        with opened(tmp_path) as spool:
            told = []
            spool.on_reset = lambda: told.append(spool.standing_faults())
            async with running(spool):
                assert request_reset(tmp_path, "van", ["A.Mended"]) == faults[:1]
                await until(lambda: not list(tmp_path.glob("*.reset-*")))
            assert told == [faults[1:]]

    asyncio.run(drive())
    last = on_disk(tmp_path)[-1]
    assert (last["name"], last["previous"], last["state"]) == ("A.Mended", "faulty", "unavailable")


def test_the_reset_command_works_while_the_daemon_is_stopped_and_spares_later_faults(tmp_path):
    config = tmp_path / "van.toml"
    config.write_text('vehicle = "van"\nstate_dir = "."\n[[bus]]\nname = "a"\nchannel = "can0"')
    saved(tmp_path, event("P0133", "active", None, "dtc", source=2), event())

    def reset(*names):
        arguments = ["reset", "--config", str(config), *names]
        return CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout

    with pytest.raises(InputError, match=r'"P0134" has no confirmed fault.*P0133'):
        reset("P0133", "P0134")
    assert "Reset dtc P0133, which was active.\nReset sensor Engine.CoolantTemp" in reset()
    assert "no confirmed fault" in reset()
    again = saved(tmp_path, event())
    with opened(tmp_path) as spool:
        assert spool.standing_faults() == list(map(as_fault, again))
