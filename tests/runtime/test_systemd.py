import ctypes
import socket
import uuid

import pytest

from vgatewayd.core import clock
from vgatewayd.runtime.systemd import Notifier


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_is_told_each_state_and_fed_no_more_than_needed(tmp_path, monkeypatch, abstract):
    address = f"@{uuid.uuid4()}" if abstract else str(tmp_path / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "3600000000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + address[1:] if abstract else address)
        notifier = Notifier()
        notifier.ready()
        notifier.watchdog()
        notifier.watchdog()
        notifier.status("a name\nSTOPPING=1")
        notifier.reloading()
        notifier.stopping()
        told = [systemd.recv(1000).decode() for _ in range(5)]
    assert told.pop(3).startswith("RELOADING=1\nMONOTONIC_USEC=")
    assert told == ["READY=1", "WATCHDOG=1", "STATUS=a name STOPPING=1", "STOPPING=1"]


@pytest.mark.parametrize(
    ("result", "max_error_us", "synchronised"),
    [(0, 2_000, True), (5, 16_000_000, False), (-1, 0, False)],
)
def test_the_clock_is_believed_while_its_error_is_bounded(
    monkeypatch, result, max_error_us, synchronised
):
    def adjtimex(timex):
        ctypes.cast(timex, ctypes.POINTER(ctypes.c_long))[3] = max_error_us
        return result

    monkeypatch.setattr(clock._libc, "adjtimex", adjtimex)
    assert clock.clock_synchronised() is synchronised
