import io
import random
import subprocess
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from tests.support.running import running
from tests.support.tshark import dissect
from vgatewayd.config.bus import Bus
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import BIT_RATE_SWITCH, OWN, REMOTE, frame, join
from vgatewayd.outputs.capture import Capture
from vgatewayd.protocols import pcapng, wave
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.ieee1722 import Stream
from vgatewayd.protocols.most import MostMessage
from vgatewayd.protocols.record import FrameError

BUSES = [
    Bus(name="powertrain", channel="can0"),
    Bus(name="chassis", interface="flexray", channel="127.0.0.1"),
    Bus(name="display", interface="most", channel="127.0.0.1"),
]
F1 = FlexRayFrame(16, bytes.fromhex("1122334455667788"), cycle=5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "drive.pcapng"


def packets_in(path):
    with path.open("rb") as file:
        return list(pcapng.read_packets(file))


def test_wireshark_reads_every_kind_of_packet(program, path):
    with Capture(path, BUSES, Counter()) as capture:
        frames = [
            frame(0x123, b"\xaa\xbb", time=1.5),
            frame(0x18EF1020, bytes(range(12)), time=2, flags=BIT_RATE_SWITCH),
            frame(0x124, b"", time=3, flags=REMOTE),
            frame(0x125, b"", flags=OWN),
        ]
        capture.add_frames(join(frames), 1_700_000_000)
        capture.add_outgoing(0, frame(0x125, b"\1"), 4.0)
        capture.add_datagram(1, Stream().encode([F1, FlexRayFrame(2, b"ab", channel="B")])[0], 5.0)
        capture.add_outgoing(2, Stream().encode([MostMessage(0x3102202, b"\0\6")]), 6.0)
        for snap in (False, True):
            psdu = wave.write_psdu(wave.write_wsm(b"data", 0x7F), b"\2" + bytes(5), snap, snap)
            capture.add_wave(psdu, 4.5, 174, 7.0)
    fields = {
        "frame": "interface_name time_epoch packet_flags_direction",
        "can": "id len flags.xtd flags.rtr",
        "canfd": "flags.brs",
        "flexray": "ch fid pl hcrc cc nfi",
        "data": "data",
        "acf": "msg_type",
        "radiotap": "datarate channel.freq",
        "wlan": "fcs.status bssid",
        "wsmp": "psid",
    }
    names = [f"{layer}.{name}" for layer, names in fields.items() for name in names.split()]
    rows = [" ".join(row.values()) for row in dissect(program("tshark"), path, *names)]
    assert rows == [
        f"powertrain 1700000001.500000000 0x00000001 {0x123} 2 0 0 aabb",
        f"powertrain 1700000002.000000000 0x00000001 {0x18EF1020} 12 1 1 {bytes(range(12)).hex()}",
        f"powertrain 1700000003.000000000 0x00000001 {0x124} 0 0 1",
        f"powertrain 4.000000000 0x00000002 {0x125} 1 0 0 01",
        f"chassis 5.000000000 0x00000001 0 16 4 {0x124} 5 1 1122334455667788",
        "chassis 5.000000000 0x00000001 1 2 1 1797 0 1 6162",
        "display 6.000000000 0x00000002 8000000000000000000001003102202c000000060000 0x0004",
        *["WAVE 7.000000000 0x00000002 4.5 5870 1 ff:ff:ff:ff:ff:ff 0x0000007f"] * 2,
    ]


def test_the_flexray_vector_and_a_corrupt_datagram_are_kept(path):
    with Capture(path, BUSES, Counter()) as capture:
        capture.add_datagram(1, Stream().encode([F1])[0], 0.0)
        capture.add_datagram(1, b"noise", 0.0)
    good, corrupt = packets_in(path)
    assert good == (210, bytes.fromhex("0100 2010084905 1122334455667788"))
    assert (corrupt[0], corrupt[1][28:]) == (pcapng.IPV4, b"noise")


def test_it_stops_at_its_limit_with_a_whole_file(path):
    drops = Counter()
    with Capture(path, BUSES[:1], drops, limit_mb=0.01) as capture:
        for _ in range(3):
            capture.add_frames(np.repeat(frame(1, b""), 100))
    assert 0.01 * 2**20 - 60 < path.stat().st_size <= 0.01 * 2**20
    assert drops == {"capture_full": 300 - len(packets_in(path))}


def test_it_writes_while_it_runs_and_follows_a_change_of_buses(path, wait_for):
    with Capture(path, BUSES[:1], Counter()) as capture, running(capture):
        capture.add_frames(frame(1, b""))
        capture.set_buses(BUSES[::-1])
        capture.add_frames(frame(2, b"", bus=2))
        wait_for(lambda: len(packets_in(path)) == 2)
    assert [link_type for link_type, _ in packets_in(path)] == [pcapng.SOCKETCAN] * 2


def test_a_bad_path_is_explained_and_a_full_disk_is_counted(path):
    with pytest.raises(InputError, match="cannot write the capture: No such file"):
        Capture(path / "none", BUSES[:1], Counter())
    drops = Counter()
    path.symlink_to("/dev/full")
    with Capture(path, BUSES[:1], drops) as capture:
        capture.add_frames(frame(1, b""))
    assert drops == {"capture_failed": 1}


def test_a_capture_is_for_its_owner_alone_also_where_it_replaces_one(path):
    for _ in range(2):
        with Capture(path, BUSES[:1], Counter()) as capture:
            capture.add_frames(frame(1, b""))
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)
    assert len(packets_in(path)) == 1


def test_classic_pcap_reads_too_and_any_bytes_give_packets_or_the_declared_error(program, path):
    with Capture(path, BUSES[:1], Counter()) as capture:
        for _ in range(3):
            capture.add_wave(bytes(30), 6, 172, 0.0)
    classic = path.with_suffix(".pcap")
    options = ["-F", "pcap", "-T", "ieee-802-11-radiotap"]
    subprocess.run([program("editcap"), *options, path, classic], check=True)
    assert packets_in(classic) == packets_in(path) != []
    rng = random.Random(1)
    for good in [path.read_bytes(), classic.read_bytes()] * 500:
        data = bytearray(good[: rng.randrange(1, 2 * len(good))])
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(FrameError):
            for _, packet in pcapng.read_packets(io.BytesIO(data)):
                assert packet.endswith(pcapng.read_radiotap(packet)[0])
