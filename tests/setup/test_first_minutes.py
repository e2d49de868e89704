"""A new user's path: init, run, record, learn, reload."""

import gzip
import re
import signal
import subprocess
import sys

import pytest

from tests.support.mosquitto import Mosquitto
from vgatewayd.storage.recordings import Note

FRAMES = [(0x100, bytes([n, 3]) + bytes(6)) for n in range(50)] + [(0x200, b"\1\0"), (0x300, b"")]


def add_drive(folder, seconds=120):
    """Stands for minutes of driving that the daemon has recorded."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = (
        f"({n / 10:.6f}) bus1 100#{n % 200:02X}03000000000000\n"
        f"({n / 10:.6f}) bus1 200#{n % 9:02X}00\n"
        for n in range(seconds * 10)
    )
    (folder / "drive-00009-x.log.gz").write_bytes(gzip.compress("".join(lines).encode()))
    Note(seconds=seconds).write(folder / "drive-00009-x.json")


@pytest.fixture
def config(cli, tmp_path, van_dbc):
    def init(channel, broker):
        bus = "--interface", "socket", "--channel", channel, "--seconds", 0.3
        cli("init", *bus, "--dbc", tmp_path, "--mqtt", broker.url, "--out", tmp_path / "van.toml")
        return tmp_path / "van.toml"

    return init


def test_doctor_knows_whether_the_learned_model_fits(cli, config, socket_bus, van_dbc, tmp_path):
    def model_line():
        return re.search(".* model: .*", cli("doctor", "--config", path, "--seconds", 0.3)[1])[0]

    frames = FRAMES.copy()
    with Mosquitto(tmp_path) as broker:
        path = config(socket_bus(frames), broker)
        add_drive(tmp_path / "state/drives")
        cli("recordings", "--config", path, "--learn")
        assert model_line() == "ok    model: fits the DBC, with 2 signals"
        frames[:] = [(0x300, b"")]
        assert model_line().startswith("warn  model: 2 of its 2 messages were not heard")
        van_dbc.write_text(van_dbc.read_text().replace("Pressure", "Force"))
        assert re.match("FAIL.*Brakes.Pressure", model_line())


@pytest.mark.slow
def test_the_first_config_runs_records_and_takes_up_its_model(
    cli, config, socket_bus, tmp_path, wait_for
):
    log = tmp_path / "daemon.log"
    with Mosquitto(tmp_path) as broker, broker.subscribe() as heard, log.open("w") as errors:
        path = config(socket_bus(FRAMES), broker)
        path.write_text(path.read_text().replace("# vehicle", "vehicle"))
        command = [sys.executable, "-m", "vgatewayd", "run", "--config", path]
        with subprocess.Popen(command, stderr=errors) as daemon:
            try:
                heard.wait("vgatewayd/van-7/sensor/Engine.Speed", state="ok")
                wait_for(lambda: "10.00 h more are needed" in log.read_text())
                add_drive(tmp_path / "state/drives")
                cli("recordings", "--config", path, "--learn")
                daemon.send_signal(signal.SIGHUP)
                wait_for(lambda: "reloaded" in log.read_text())
            finally:
                daemon.terminate()
    assert (daemon.returncode, log.read_text().count("no model yet")) == (0, 1)
    (recorded,) = (p for p in tmp_path.glob("state/drives/*.gz") if "-x." not in p.name)
    lines = gzip.decompress(recorded.read_bytes()).decode().splitlines()
    assert [line.split()[2] for line in lines] == [f"{i:X}#{d.hex().upper()}" for i, d in FRAMES]
