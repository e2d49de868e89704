"""What the installer leaves, under real udev and networkd. The daemon is not started."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.kernel.test_service import CHECKOUT, CONFIG, install, sh

NETWORK = Path("/etc/systemd/network/80-vgatewayd-can0.network")


def can0():
    command = ["ip", "-details", "link", "show", "can0"]
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def driver():
    """Upgrades an older installation, and gives the module of the emulated controllers."""
    NETWORK.parent.mkdir(exist_ok=True)
    NETWORK.write_text("[Match]\nName=can0\n[CAN]\nBitRate=500000\nRestartSec=100ms\n")
    CONFIG.parent.mkdir(exist_ok=True)
    CONFIG.write_text('[[bus]]\nname = "a"\nchannel = "can0"\n')
    install("--no-start", "--bitrate 250000")
    module = Path("/sys/class/net/can0/device/driver/module").resolve().name
    yield module
    sh(f"{CHECKOUT}/scripts/install --purge; systemctl stop 'systemd-networkd*'")
    sh(f"udevadm control --reload; modprobe -r {module}; modprobe {module}; udevadm settle")
    for name in "can0", "can1":
        sh(f"ip link set {name} up type can bitrate 500000")


@pytest.mark.usefixtures("driver")
def test_only_root_and_the_service_can_read_the_config():
    assert "can0" in sh(f"runuser -u vgatewayd cat {CONFIG}")
    assert "Permission denied" in sh(f"! runuser -u nobody cat {CONFIG} 2>&1")


def test_a_controller_that_can_restart_does_so_now_and_when_it_next_appears(driver, wait_for):
    for command in "true", f"modprobe -r {driver}; modprobe {driver}":
        sh(command)
        wait_for(lambda: ",UP" in can0() and "bitrate 250000" in can0())
        assert "restart-ms 100" in can0()


def test_a_driver_that_refuses_to_restart_still_comes_up(driver, wait_for):
    """slcan refuses as gs_usb does, and needs only a terminal."""
    sh(f"modprobe -r {driver}; modprobe slcan")
    adapter, line = os.openpty()
    with (
        # The driver waits until the adapter has read each of its commands.
        subprocess.Popen(["cat"], stdin=adapter, stdout=subprocess.DEVNULL) as reader,
        subprocess.Popen(["slcand", "-F", os.ttyname(line)]) as slcand,
    ):
        try:
            wait_for(lambda: ",UP" in can0() and "bitrate 250000" in can0())
            assert "restart-ms 0" in can0()
            assert "restart from Bus Off" in sh("! ip link set can0 type can restart-ms 100 2>&1")
        finally:
            slcand.terminate()
            reader.terminate()
    os.close(adapter)
    os.close(line)
