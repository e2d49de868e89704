"""Routes on the kernel's own CAN, and WAVE on a packet socket."""

import os
import select
import socket
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support import steps
from tests.support.two_gateways import (
    PATIENCE_S,
    check_passage,
    check_sweep,
    mustang,
    two_gateways,
)
from tests.support.wave import sent_until
from vgatewayd.buses.kernel_frames import to_kernel_bytes
from vgatewayd.config.wave import Wave
from vgatewayd.core.frames import frame
from vgatewayd.outputs.wave.sender import WaveSender
from vgatewayd.protocols import wave
from vgatewayd.protocols.wave_record import read_piece

CHANNELS = ["vcan0", "vcan1", "vcanmost", "vcantap"]


def ip_link(command):
    subprocess.run(["ip", "link", *command.split()], check=True)


@pytest.fixture(scope="module")
def drive(data):
    frames = mustang(data)
    return frames, set(frames["id"].tolist())


@pytest.fixture(scope="module")
def daemons(drive, tmp_path_factory):
    with ExitStack() as stack:
        for name in CHANNELS[2:]:
            ip_link(f"add {name} up type vcan")
            stack.callback(ip_link, f"delete {name}")
        with two_gateways(tmp_path_factory.mktemp("routes"), "socketcan", CHANNELS, drive[1]):
            yield


@pytest.fixture
def wires(daemons):
    with ExitStack() as stack:
        sockets = []
        for name in CHANNELS:
            sockets.append(
                stack.enter_context(socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW))
            )
            sockets[-1].bind((name,))
            sockets[-1].settimeout(PATIENCE_S)
        yield sockets


def test_a_drive_crosses_flexray_and_most_unchanged(drive, wires):
    """The whole drive takes the guest four minutes, so it is sent only on request."""
    frames, ids = drive
    count = len(frames) if os.environ.get("VGATEWAYD_WHOLE_DRIVE") else 6000
    check_passage(frames[:count], ids, wires[0], wires[1:3])


def test_only_routed_ids_come_out_and_our_own_frames_go_no_further(drive, wires):
    way_in, from_flexray, from_most, tap = wires
    check_sweep(drive[1], way_in, [from_flexray, from_most])
    (foreign,) = to_kernel_bytes(frame(0x7FF, b"foreign"))
    from_flexray.send(foreign)
    assert tap.recv(72) == foreign


def test_a_stale_frame_is_not_sent_when_its_bus_comes_back(drive, wires):
    way_in, from_flexray, from_most, _ = wires
    stale, fresh = (to_kernel_bytes(frame(min(drive[1]), data))[0] for data in (b"old", b"new"))
    ip_link("set vcan1 down")
    way_in.send(stale)
    assert from_most.recv(72) == stale
    time.sleep(1)  # The deadline must pass.
    ip_link("set vcan1 up")
    from_flexray.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)  # Forget that it was down.
    give_up = time.monotonic() + PATIENCE_S
    while not select.select([from_flexray], [], [], 1)[0] and time.monotonic() < give_up:
        way_in.send(fresh)
    assert from_flexray.recv(72) == fresh


def test_wave_leaves_by_a_packet_socket():
    sender = WaveSender(Wave(interface="lo"), "van", steps.SIGNALS, Counter())
    step = steps.driving(0, 1, steps.vehicle("good", 0.5))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as radio:
        radio.bind(("lo", wave.ETHERTYPE))
        radio.settimeout(PATIENCE_S)
        packet = sent_until(sender, step, lambda: radio.recv(4096))
    psid, data = wave.read_wsm(packet[14:])
    assert (packet[:6], psid) == (wave.EVERYONE, 0x7F)
    assert read_piece(data).items[0].state == "good"
