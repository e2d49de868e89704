import pytest

from vgatewayd.core.errors import InputError
from vgatewayd.storage.fault_segments import FaultSegment
from vgatewayd.storage.recordings import Note


@pytest.fixture
def recordings(cli, tmp_path):
    def recordings(*arguments, record="[record]\nlearn_after_hours = 2"):
        (tmp_path / "van.toml").write_text(
            f'state_dir = "."\nmodel = "van.model"\n[[bus]]\nname = "a"\nchannel = "a"\n{record}'
        )
        return cli("recordings", "--config", tmp_path / "van.toml", *arguments)

    return recordings


@pytest.fixture
def drive(tmp_path):
    def drive(number, hours, size=0, **more):
        (tmp_path / "drives").mkdir(exist_ok=True)
        Note(seconds=hours * 3600, **more).write(tmp_path / f"drives/drive-{number}-x.json")
        (tmp_path / f"drives/drive-{number}-x.log.gz").write_bytes(bytes(size))

    return drive


def test_learning_is_due_once_there_are_enough_healthy_hours(recordings, drive, tmp_path):
    drive(1, 1.5)
    drive(2, 5)
    (tmp_path / "drives/drive-2-x.json").write_text('{"version":1,"seconds":18000,"danger":true}')
    assert (
        "drive-2-x.log.gz   300.0 min  (not for learning: a part was in danger)" in recordings()[1]
    )
    assert recordings("--due") == (
        1,
        "1.50 h recorded in 1 drive (0.0 of 2000 MB); 0.50 h more are needed to learn\n",
    )
    drive(3, 0.5)
    assert recordings("--due")[0] == 0
    (tmp_path / "van.model").touch()
    assert recordings("--due")[0] == 1


def test_faulty_segments_are_listed_and_do_not_count_as_hours(recordings, drive):
    dead = FaultSegment(0, 9000, "sensor", "A.Dead", "It is silent.")
    lamp = FaultSegment(720, 1080, "part", "cooling", "A lamp is lit.")
    drive(1, 1, start=0, end=3600, faults=[dead, lamp])
    drive(2, 0.1, start=800, end=1160, faults=[lamp])
    first, *segments, second, _, progress = recordings()[1].splitlines()
    assert first.endswith("60.0 min")
    assert segments == [
        "  left out: 0:00:00 to 1:00:00  only A.Dead: It is silent.",
        "  left out: 0:10:00 to 0:20:00  cooling, from 0:12:00: A lamp is lit.",
    ]
    assert second.endswith("(not for learning: a fault stood throughout)")
    assert progress.startswith("0.83 h recorded in 1 drive")


def test_a_cap_that_cannot_hold_the_hours_does_not_wait_for_ever(recordings, drive):
    drive(1, 1, size=80_000)
    assert recordings("--due", record="[record]\nmax_mb = 1")[0] == 1
    assert recordings("--due", record="[record]\nmax_mb = 0.1")[0] == 0


def test_a_config_that_records_nothing_is_told_how_to(recordings):
    with pytest.raises(InputError, match=r"add a line \[record\]"):
        recordings(record="")


def test_learning_keeps_a_file_that_is_no_model(recordings, drive, tmp_path):
    drive(1, 1)
    (tmp_path / "van.model").write_text("mine")
    with pytest.raises(InputError, match=r"van\.model: exists.*--force"):
        recordings("--learn")
    assert (tmp_path / "van.model").read_text() == "mine"
