import asyncio
import gzip
import shutil
import threading
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from tests.support.traffic import START, in_order, new_pipeline, send
from vgatewayd.buses.logs import read_log
from vgatewayd.config.bus import Bus
from vgatewayd.config.record import Record
from vgatewayd.config.root import Config
from vgatewayd.core.frames import FRAME, OWN, frame, join
from vgatewayd.core.verdicts import Message
from vgatewayd.pipeline.step import Step
from vgatewayd.storage import recorder
from vgatewayd.storage.recorder import Recorder
from vgatewayd.storage.recordings import Recordings

UNIX = 1_700_000_000.0


def configured(folder, **settings):
    buses = Bus(name="engine", channel="can0"), Bus(name="the body", channel="can1")
    return Config(bus=buses, state_dir=folder, model=folder / "model", record=Record(**settings))


def driving(start, seconds, per_second=10, messages=(), unix_offset=UNIX):
    frames = np.zeros(seconds * per_second + 1, FRAME)
    frames["time"] = start + np.arange(len(frames)) / per_second
    frames["id"], frames["length"], frames["bus"] = 0x123, 8, np.arange(len(frames)) % 2
    frames["data"][:, :8] = np.random.default_rng(start).integers(256, size=(len(frames), 8))
    return Step(start + seconds, unix_offset, frames, messages=list(messages))


def record(config, *steps, apart=True):
    drops = Counter()

    async def run():
        output = Recorder(config, drops)
        for step in steps:
            output.take(step)
            if apart:
                await output._flush()
        task = asyncio.create_task(output.run())
        await asyncio.sleep(0)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
    return Recordings(config).scan(), drops


def read(drive):
    return join(list(read_log(drive.log, {"engine": 0, "can1": 1}.get, Counter())))


@pytest.mark.parametrize("apart", [True, False])
def test_each_drive_is_a_file_that_reads_back(tmp_path, apart):
    steps = driving(0, 90), driving(100, 90), driving(300, 180)
    own = Step(480, UNIX, frame(0x7DF, b"\1", time=480, flags=OWN))
    recordings, drops = record(configured(tmp_path), *steps, own, apart=apart)
    first, second = recordings.drives
    assert first.log.name == "drive-00001-20231114T2213Z.log.gz"
    for drive, sent in (first, join([s.frames for s in steps[:2]])), (second, steps[2].frames):
        frames = read(drive)
        assert np.allclose(frames["time"] - UNIX, sent["time"], rtol=0, atol=1e-6)
        assert all((frames[field] == sent[field]).all() for field in ("id", "bus", "data"))
    assert recordings.progress() == (
        "0.10 h recorded in 2 drives (0.1 of 2000 MB); 9.90 h more are needed to learn"
    )
    assert not drops


def test_setting_the_clock_leaves_no_step_in_a_drive(tmp_path):
    recordings, _ = record(
        configured(tmp_path), driving(0, 9), driving(10, 9, unix_offset=UNIX * 2)
    )
    assert np.diff(read(recordings.drives[0])["time"]).max() == pytest.approx(1)


def test_a_power_cut_costs_only_the_last_write(tmp_path):
    (drive,) = record(configured(tmp_path), driving(0, 90), driving(91, 9))[0].drives
    drive.log.write_bytes(drive.log.read_bytes()[:-900] + bytes(900))
    drive.note_path.write_text("")
    first, second = record(configured(tmp_path), driving(0, 9, unix_offset=0))[0].drives
    assert 901 <= len(read(first)) < 992
    assert second.log.name == "drive-00002-19700101T0000Z.log.gz"
    assert gzip.decompress(second.log.read_bytes()).count(b"\n") == 91


def test_the_oldest_drives_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "drives").mkdir()
    (tmp_path / "drives/mine.log.gz").touch()
    config = configured(tmp_path, max_mb=0.1)
    recordings, drops = record(config, driving(0, 60), driving(1000, 100, per_second=200))
    assert 70_000 < recordings.size <= 100_000
    assert recordings.drives[0].number > 1
    assert read(recordings.drives[-1])["time"][-1] == UNIX + 1100
    assert len(list(recordings.folder.iterdir())) == 2 * len(recordings.drives) + 1
    assert not drops


def state(topic, time, state):
    return Message(topic, {"time": UNIX + time, "state": state, "reason": f"It is {state}."})


def test_drives_in_danger_and_brief_wakes_teach_nothing(tmp_path):
    danger, safe = state("part/engine", 0, "danger"), state("part/engine", 290, "safe")
    steps = [driving(0, 90, messages=[danger]), driving(200, 90), driving(400, 90, messages=[safe])]
    recordings, _ = record(configured(tmp_path), *steps, driving(600, 20))
    assert [drive.teaches for drive in recordings.drives] == [False, False, True, False]


@pytest.mark.parametrize("apart", [True, False])
def test_each_note_holds_the_faults_of_its_drive_from_their_onsets(tmp_path, apart):
    evidence = {"judge": "model", "onset": UNIX + 400}
    event = Message("event", {"kind": "part", "name": "a/b", "evidence": evidence})
    steps = (
        driving(0, 100, messages=[state("sensor/A.B", 0, "faulty"), state("sensor/A.B", 50, "ok")]),
        driving(100, 500, messages=[event, state("part/a%2Fb", 450, "check")]),
        driving(1000, 600, messages=[state("part/a%2Fb", 1100, "safe")]),
    )
    recordings, _ = record(configured(tmp_path), *steps, apart=apart)
    assert [
        [(one.start - UNIX, one.end - UNIX, one.fault.name) for one in drive.exclusions]
        for drive in recordings.drives
    ] == [[(0, 50, "A.B"), (280, 600, "a/b")], [(1000, 1220, "a/b")]]
    assert recordings.hours * 3600 == pytest.approx(230 + 380)


def test_a_fault_that_stands_from_an_earlier_drive_is_noted_in_the_next(tmp_path):
    def drive(frames, faults=()):
        pipeline, (first, last) = new_pipeline(tmp_path), frames["time"][[0, -1]]
        pipeline.start(first, faults)
        pipeline.enqueue(frames, last)
        step = pipeline.advance(last)
        return step, record(configured(tmp_path), step)[0].drives[-1].note.faults

    unplugged = send("Engine", 0, 90, CoolantTemp=lambda time: 90 if time < 30 else -40)
    step, (fault,) = drive(in_order(unplugged))
    assert (fault.name, fault.start) == ("Engine.CoolantTemp", START + 30)
    _, (standing,) = drive(in_order(send("Wheels", 500, 590)), step.faults.values())
    assert (standing.name, standing.start, standing.reason) == (
        fault.name,
        START + 500,
        fault.reason,
    )


def test_a_full_disk_is_counted_and_recording_resumes(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    free = iter([usage.free, 1000, usage.free])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    recordings, drops = record(configured(tmp_path), driving(0, 9), driving(10, 9), driving(20, 9))
    assert drops == {"record_not_written": 91}
    assert [read(drive)["time"][0] - UNIX for drive in recordings.drives] == [0, 20]


def test_a_stalled_disk_holds_up_nothing_and_the_backlog_is_bounded(tmp_path, monkeypatch):
    stalled, released, drops = threading.Event(), threading.Event(), Counter()
    monkeypatch.setattr(recorder.os, "fsync", lambda _: (stalled.set(), released.wait()))
    monkeypatch.setattr(recorder, "MAX_WAITING_FRAMES", 200)

    async def run():
        output = Recorder(configured(tmp_path), drops)
        output.take(driving(0, 9))
        task = asyncio.create_task(output.run())
        await asyncio.to_thread(stalled.wait)
        for start in (10, 20, 30):
            output.take(driving(start, 9))
        task.cancel()
        released.set()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
    assert drops == {"record_backlog_full": 91}
    assert len(read(Recordings(configured(tmp_path)).scan().drives[0])) == 3 * 91


def test_recordings_are_the_owners_alone_and_earlier_ones_become_so(tmp_path):
    def modes():
        return {path.stat().st_mode & 0o777 for path in folder.iterdir()}, folder.stat().st_mode

    config, folder = configured(tmp_path), tmp_path / "drives"
    record(config, driving(0, 1))
    assert modes() == ({0o600}, 0o40700)
    for path in folder, *folder.iterdir():
        path.chmod(path.stat().st_mode | 0o044)
    record(config)
    assert modes() == ({0o600}, 0o40700)
