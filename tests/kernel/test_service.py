"""The installed service, under systemd, on real SocketCAN.

A start is slow in the guest, so these tests share one daemon, and run in the order written.
"""

import ctypes
import gzip
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.endurance import rig
from tests.support.mosquitto import Mosquitto
from vgatewayd.core.clock import _Timex

CHECKOUT = Path(__file__).parents[2]
CONFIG = Path("/etc/vgatewayd/vgatewayd.toml")
STATUS, PROBE = "vgatewayd/van/status", "Probe0.Temperature"
LATE = "vcan7"  # missing when the service starts
ERROR_FRAME, CONTROLLER, BUS_OFF, RESTARTED = 0x2000_0000, 0x004, 0x040, 0x100


def sh(command):
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def unit(name):
    return sh(f"systemctl show --value --property {name} vgatewayd")


def journal():
    return [json.loads(line) for line in sh("journalctl -u vgatewayd -o json --all").splitlines()]


def send(*frames):
    with socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW) as bus:
        bus.bind((LATE,))
        for frame in frames:
            bus.send(frame)


def install(*options):
    """With this checkout's environment, since the guest has no network to build one from."""
    programs = Path("/opt/checkout/bin")
    programs.mkdir(parents=True, exist_ok=True)
    for extra in ("asammdf", "scipy"):  # A plain install has neither, and they are slow to import.
        (programs / f"{extra}.py").write_text("raise ImportError")
    path = f"{CHECKOUT}:{programs}"
    for name, arguments in (("python", ""), ("vgatewayd", "-m vgatewayd")):
        script = f'#!/bin/sh\nPYTHONPATH={path} exec {sys.executable} {arguments} "$@"\n'
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    return sh(f"{CHECKOUT}/scripts/install --venv {programs.parent} {' '.join(options)}")


def show_the_checkout_to_the_sandbox():
    drop_in = Path("/etc/systemd/system/vgatewayd.service.d/checkout.conf")
    drop_in.parent.mkdir()
    drop_in.write_text(
        "[Service]\nTimeoutStartSec=20min\nProtectHome=tmpfs\n"
        f"BindReadOnlyPaths={CHECKOUT} {sys.prefix} {sys.base_prefix}\n"
        f"Environment=NUMBA_CPU_NAME={os.environ.get('NUMBA_CPU_NAME', 'generic')}\n"
    )
    for folder in CHECKOUT, *CHECKOUT.parents:  # The guest forgets changes to the parents.
        folder.chmod(folder.stat().st_mode | 0o005)
    warm = Path(os.environ.get("NUMBA_CACHE_DIR") or Path.home() / ".cache/vgatewayd")
    if warm.exists():
        shutil.copytree(warm, "/var/cache/vgatewayd")
    sh("systemctl daemon-reload")


@pytest.fixture(scope="module")
def van(tmp_path_factory, data):
    folder, over = tmp_path_factory.mktemp("service"), threading.Event()
    install("--no-start", "--bitrate 250000", "--vcan")
    show_the_checkout_to_the_sandbox()
    (folder / "users").write_text("van:secret\n")
    sh(f"mosquitto_passwd -U {folder}/users")
    sh("install -d -m 700 /etc/credstore && echo secret > /etc/credstore/mqtt-password")

    def drive():
        while not over.wait(0.1):
            with suppress(OSError):
                send(*(rig.reading(n, heat) for n, heat in enumerate(van.temperatures)))

    with (
        Mosquitto(folder, f"allow_anonymous true\npassword_file {folder}/users") as broker,
        broker.subscribe() as heard,
    ):
        van = SimpleNamespace(broker=broker, heard=heard, temperatures=[rig.WARM] * 2)
        lancer = shutil.copy(data / "lancer/lancer.dbc", CONFIG.parent)
        CONFIG.write_text(
            f'vehicle = "van"\nstate_dir = "/var/lib/vgatewayd"\n[mqtt]\nurl = "{broker.url}"\n'
            + rig.bus_table("lancer", "vcan0", [lancer], "socketcan")
            + rig.bus_table("late", LATE, [rig.write_thermometers(CONFIG.parent)], "socketcan")
        )
        driver = threading.Thread(target=drive)
        driver.start()
        log = subprocess.Popen(["journalctl", "--follow", "--unit", "vgatewayd"])
        try:
            sh("systemctl start vgatewayd")
            yield van
        finally:
            over.set()
            driver.join()
            log.terminate()
            log.wait()
            sh(f"{CHECKOUT}/scripts/install --purge; systemctl stop 'systemd-networkd*'")
            sh("ip link set can0 down; ip link set can0 up type can bitrate 500000 listen-only off")


def after(van, action, **fields):
    """The next event with these fields."""
    count = len(van.heard.payloads(rig.EVENT, **fields)) + 1
    action() if callable(action) else sh(action)
    return van.heard.wait(rig.EVENT, count=count, **fields)


def blamed(van):
    states = ("suspect", "faulty")
    return [e for e in van.heard.payloads(rig.EVENT, kind="sensor") if e["state"] in states]


def sensor_is(van, state):
    told = van.heard.payloads(f"vgatewayd/van/sensor/{PROBE}")
    return bool(told) and told[-1]["state"] == state


def test_it_runs_unprivileged_and_can_write_only_its_own_folders(van):
    assert unit("ActiveState") == "active"
    process = Path("/proc", unit("MainPID"))
    assert process.stat().st_uid != 0
    assert "CapBnd:\t0000000000000000" in (process / "status").read_text()
    assert os.statvfs(process / "root/etc").f_flag & os.ST_RDONLY
    assert os.statvfs(process / "root/var/lib").f_flag & os.ST_RDONLY
    assert not os.statvfs(process / "root/var/lib/vgatewayd").f_flag & os.ST_RDONLY
    van.heard.wait(STATUS)
    assert "u'van'" in van.broker.log.read_text()  # with the credential's password
    assert "secret" not in str(journal())


def test_the_installer_sets_up_the_interfaces_and_the_socket_buffer(van, wait_for):
    wait_for(lambda: "bitrate 250000" in sh("ip -details link show can0"))
    assert "LISTEN-ONLY" in sh("ip -details link show can0")
    assert int(Path("/proc/sys/net/core/rmem_max").read_text()) >= 4 * 2**20


def test_an_interface_that_is_missing_at_start_is_reported_and_taken_up(van, wait_for):
    assert LATE in van.heard.wait(rig.EVENT, name="late", state="down")["reason"]
    after(van, f"ip link add {LATE} up type vcan", name="late", state="up")
    wait_for(lambda: sensor_is(van, "ok"))


@pytest.mark.parametrize(
    ("spoil", "state", "mend"),
    [
        (f"ip link set {LATE} down", "down", f"ip link set {LATE} up"),
        (f"ip link delete {LATE}", "down", f"ip link add {LATE} up type vcan"),
        ((CONTROLLER, b"\0\x20"), "error-passive", (CONTROLLER, b"\0\x40")),
        ((BUS_OFF, b""), "bus-off", (RESTARTED, b"")),
    ],
    ids=["down", "deleted", "error-passive", "bus-off"],
)
def test_a_bus_fault_is_reported_and_blames_no_sensor(van, wait_for, spoil, state, mend):
    def doing(step):
        if isinstance(step, str):
            return step
        return lambda: send(rig.can_frame(ERROR_FRAME | step[0], step[1].ljust(8, b"\0")))

    if state == "bus-off":  # Its controller hears nothing more.
        van.temperatures = []
        time.sleep(0.2)
    after(van, doing(spoil), kind="bus", name="late", state=state)
    time.sleep(2)  # twenty of the sensors' periods
    mended = after(van, doing(mend), kind="bus", name="late", previous=state)
    van.temperatures = [rig.WARM] * 2
    assert mended["state"] == "up"
    wait_for(lambda: sensor_is(van, "ok"))
    assert not blamed(van)


def test_a_step_of_the_wall_clock_raises_no_alarm(van):
    before = len(van.heard.payloads(rig.EVENT))
    for step_s in (-30 * 365 * 86400, 30 * 365 * 86400):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step_s)
        time.sleep(2)
    assert van.heard.payloads(rig.EVENT)[before:] == []


def test_the_lancers_unplugged_sensor_reaches_mosquitto_sub_and_nothing_is_sent(
    van, data, tmp_path
):
    recorded = gzip.decompress((data / "lancer/coolant-unplugged.log.gz").read_bytes())
    (tmp_path / "lancer.log").write_bytes(recorded)
    subscribe = f"stdbuf -oL mosquitto_sub -d -p {van.broker.port} -q 1 -t {rig.EVENT} -W 180"
    with (
        subprocess.Popen(subscribe.split(), stdout=subprocess.PIPE, text=True) as subscriber,
        (tmp_path / "seen.log").open("w") as seen,
        subprocess.Popen(["candump", "-L", "-r", "4000000", "vcan0"], stdout=seen) as dump,
    ):
        try:
            next(line for line in subscriber.stdout if "SUBACK" in line)
            rig.wait_until(lambda: Path("/proc/net/can/rcvlist_all").read_text().count("vcan0") > 1)
            sh(f"canplayer -I {tmp_path}/lancer.log vcan0=can0")
            events = (json.loads(line) for line in subscriber.stdout if line.startswith("{"))
            event = next(e for e in events if e["kind"] == "sensor" and e["state"] == "faulty")
            time.sleep(1)
        finally:
            subscriber.terminate()
            dump.terminate()
    played = [line.split() for line in recorded.decode().splitlines()]
    dumped = [line.split() for line in (tmp_path / "seen.log").read_text().splitlines()]
    assert [line[2] for line in dumped] == [line[2] for line in played]
    unplugged = next(n for n, line in enumerate(played) if float(line[0][1:-1]) >= 1701998394.98)
    assert event["name"] == "Engine.CoolantTemp"
    assert 0 <= event["time"] - float(dumped[unplugged][0][1:-1]) <= 2
    assert event["clock_synchronised"] is False
    assert any(entry.get("NAME") == "Engine.CoolantTemp" for entry in journal())


def test_events_say_when_the_clock_is_synchronised(van):
    set_max_error = 0x0004
    ctypes.CDLL(None).adjtimex(ctypes.byref(_Timex(modes=set_max_error, max_error_us=1000)))
    van.temperatures[0] = rig.IMPOSSIBLE
    assert van.heard.wait(rig.EVENT, name=PROBE, state="faulty")["clock_synchronised"] is True


def test_a_reload_takes_a_good_config_and_keeps_the_old_for_a_bad_one(van, wait_for):
    process, good = unit("MainPID"), CONFIG.read_text()
    CONFIG.write_text(good + "chanel = 1\n")
    sh("systemctl reload vgatewayd")
    wait_for(lambda: 'did you mean "channel"' in sh("journalctl -u vgatewayd").replace("\\", ""))
    CONFIG.write_text(good + '[[publish]]\nsignals = ["Probe1.*"]\n')
    sh("systemctl reload vgatewayd")
    van.heard.wait("vgatewayd/van/signal/Probe1.Temperature")
    wait_for(lambda: unit("ActiveState") == "active")
    assert unit("MainPID") == process


def test_frames_that_overflow_the_socket_are_counted_and_blame_no_sensor(van):
    process, before = int(unit("MainPID")), blamed(van)
    os.kill(process, signal.SIGSTOP)
    sh(f"cangen {LATE} -g 0 -I 7FF -n 15000")
    os.kill(process, signal.SIGCONT)
    rig.wait_until(lambda: van.heard.payloads(rig.STATS)[-1]["drops"].get("socket"))
    held = 15_000 - van.heard.payloads(rig.STATS)[-1]["drops"]["socket"]
    assert held > 9000, held
    assert blamed(van) == before


def test_the_watchdog_restarts_a_frozen_process_and_the_fault_still_stands(van, wait_for):
    frozen, van.temperatures = unit("MainPID"), []
    os.kill(int(frozen), signal.SIGSTOP)
    wait_for(
        lambda: time.sleep(1) or (unit("NRestarts"), unit("SubState")) == ("1", "running"), 600
    )
    assert "Watchdog timeout" in sh("journalctl -u vgatewayd")
    wait_for(lambda: van.heard.payloads(STATUS)[-1]["state"] == "asleep")
    assert sensor_is(van, "faulty")
    assert len(van.heard.payloads(rig.EVENT, name=PROBE, state="faulty")) == 1


def test_reset_clears_the_fault(van, wait_for):
    after(van, f"/usr/local/bin/vgatewayd reset {PROBE}", name=PROBE, previous="faulty")
    wait_for(lambda: sensor_is(van, "unavailable"))


def test_it_stops_cleanly(van, wait_for):
    sh("systemctl stop vgatewayd")
    assert (unit("Result"), unit("ExecMainStatus")) == ("success", "0")
    assert van.broker.retained(STATUS)[STATUS]["state"] == "offline"
    assert not re.search("Traceback|Errno", sh("journalctl -u vgatewayd"))


def test_an_upgrade_and_a_removal_keep_the_config_and_the_state(van):
    config = CONFIG.read_text()
    install("--no-start")
    assert unit("UnitFileState") == "enabled"
    sh(f"{CHECKOUT}/scripts/install --remove")
    assert unit("LoadState") == "not-found"
    assert not any(map(os.path.lexists, ["/opt/vgatewayd", "/usr/local/bin/vgatewayd"]))
    assert CONFIG.read_text() == config
    assert Path("/var/lib/vgatewayd/state-van.sqlite").exists()
