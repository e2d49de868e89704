import gzip
import importlib.util
import re
import subprocess
import tracemalloc
import zlib
from collections import Counter
from unittest.mock import patch

import can
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vgatewayd.buses import logs
from vgatewayd.buses.logs import candump, content, read_log
from vgatewayd.buses.logs.candump import parse_candump
from vgatewayd.buses.logs.formats import reader_for
from vgatewayd.buses.logs.writing import candump_text
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, FRAME, REMOTE, frame, join

LOG = b"""(1.000000) can0 123#1122334455667788
(1.250000) can1 0CF00400#AABB
(1.125000) can0 00000012#
(2.000000) can0 7DF#R3
(2.500000) can0 20000004#0004000000000000
(3.000000) can0 456##1000102030405060708090A0B
(4.000000) can0 123#99AABBCCDDEEFF1F
"""
ROWS = [
    (1.0, 0, 0x123, 0, "1122334455667788"),
    (1.25, 1, 0x0CF00400, EXTENDED, "aabb"),
    (1.125, 0, 0x12, EXTENDED, ""),
    (2.0, 0, 0x7DF, REMOTE, "000000"),
    (2.5, 0, 4, ERROR, "0004000000000000"),
    (3.0, 0, 0x456, FD | BIT_RATE_SWITCH, "000102030405060708090a0b"),
    (4.0, 0, 0x123, 0, "99aabbccddeeff1f"),
]
SAVVYCAN = """Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8
1000000,00000123,false,Rx,0,8,11,22,33,44,55,66,77,88,
1250000,0CF00400,true,Rx,1,2,AA,BB,00,00,00,00,00,00,
"""


def rows(frames):
    return [
        (time, bus, can_id, flags, bytes(data[:length]).hex())
        for time, can_id, bus, flags, length, data in frames.tolist()
    ]


def read_path(path, bus_of=lambda channel: int(channel[-1])):
    drops = Counter()
    return rows(join(list(read_log(path, bus_of, drops)))), drops


@pytest.fixture
def read(tmp_path):
    def read(log, **options):
        (tmp_path / "drive").write_bytes(log.encode() if isinstance(log, str) else log)
        return read_path(tmp_path / "drive", **options)

    return read


def written_by_python_can(tmp_path, suffix, count=3):
    """A log of plain frames, and its rows but for the times."""
    path = tmp_path / f"written{suffix}"
    with can.Logger(path) as writer:
        for number in range(count):
            data = bytes([number % 256] * 7 + [0x1F])
            writer(can.Message(1.7e9 + number, 0x123, False, channel=0, data=data))
    return path.read_bytes(), [(0, 0x123, 0, f"{n % 256:02x}" * 7 + "1f") for n in range(count)]


@pytest.mark.parametrize(
    "saved",
    [
        LOG,
        LOG.lower(),
        LOG.rstrip(),
        LOG.replace(b"\n", b"\r\n"),
        LOG.replace(b"\n", b"\r"),
        LOG.replace(b"\n", b" R\n\n"),
        LOG.replace(b" ", b"\t  "),
        b"\xef\xbb\xbf# my van\n" + LOG + b"\x1a",
        gzip.compress(LOG),
        gzip.compress(LOG[:50]) + bytes(7) + gzip.compress(LOG[50:]) + bytes(4096),
    ],
    ids=lambda _: "",
)
def test_candump_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == (ROWS, {})


@pytest.mark.parametrize("size", [2, 7, 64])
def test_chunk_boundaries_change_nothing(read, monkeypatch, size):
    monkeypatch.setattr(content, "CHUNK_BYTES", size)
    monkeypatch.setattr(logs, "HEAD_BYTES", 40)
    assert read(LOG) == (ROWS, {})
    assert read(gzip.compress(LOG[:50], mtime=2**30 - 1) + gzip.compress(LOG[50:]))[0] == ROWS


@pytest.mark.parametrize(
    "bad", [b"hello", b"(1.0) can0 123#112", b"(1.0) can0 123#11ZZ", b"() can0 123#", b"(1.0) 1#"]
)
def test_an_unreadable_line_is_counted_and_loses_nothing_else(read, bad):
    assert read(LOG.replace(b"(1.125", bad + b"\n(1.125")) == (ROWS, {"log_unreadable_line": 1})


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_last_line_cut_anywhere_is_counted(read, zeros):
    for cut in range(2, 37):
        assert read(LOG[:-cut] + bytes(zeros)) == (ROWS[:-1], {"log_cut_short": 1})


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_cut_gzip_gives_what_came_before(read, zeros):
    packer = zlib.compressobj(wbits=31)
    whole = packer.compress(LOG * 20) + packer.flush(zlib.Z_SYNC_FLUSH)
    more = packer.compress(LOG * 20) + packer.flush()
    for cut in range(len(more) - 4):
        frames, drops = read(whole + more[:cut] + bytes(zeros))
        assert frames == (ROWS * 40)[: max(len(frames), 20 * len(ROWS))]
        assert drops == {"log_cut_short": 1}


def test_channels_map_to_buses(read):
    frames, drops = read(LOG, bus_of={"can1": 5}.get)
    assert (frames, drops) == ([(1.25, 5, *ROWS[1][2:])], {"log_unknown_channel": 6})
    with pytest.raises(InputError, match="no bus of the config has the name or channel 'can0', "):
        read(LOG, bus_of={}.get)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"BO_ 1 A: 8 B\n", "is not a CAN log"),
        (bytes(range(256)) * 9, "is not a CAN log"),
        (SAVVYCAN.splitlines()[0], "has no frame to read"),
        (SAVVYCAN.replace("LEN", "Size"), 'has no column "len"'),
        (gzip.compress(LOG)[:-8] + b"1234567\1", "its gzip data is damaged"),
        (SAVVYCAN.replace("1000000", "1.70123E+15"), "a spreadsheet has rounded its times"),
        (SAVVYCAN.replace("000,0", "0 00,0") * 10, "none of its first 20 rows .*'12500 00'"),
        (";$FILEVERSION=2.1\n", "its TRC header is damaged"),
        (b"MDF     4.10    " + b"x" * 200, "its MF4 data is damaged"),
        (gzip.compress(LOG + b"x" * 17 * 2**20, 1), "has a line over the limit of 16 MB"),
    ],
    ids=lambda _: "",
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_refusals_name_the_cause(read, log, cause):
    with pytest.raises(InputError, match=f"drive: {cause}"):
        read(log)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_path(tmp_path / "drive")
    with pytest.raises(InputError, match="is a folder"):
        read_path(tmp_path)
    with (tmp_path / "drive").open("wb") as file:
        file.truncate(65 * 2**30)
    with pytest.raises(InputError, match="over the limit of 64 GB"):
        read_path(tmp_path / "drive")


def test_mf4_without_its_extra_names_the_extra(read, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=re.escape("vgatewayd[mf4]")):
        read(b"MDF     4.10    ")


def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(repeats):
        (tmp_path / "drive").write_bytes(gzip.compress(LOG * repeats, 1))
        tracemalloc.start()
        count = sum(map(len, read_log(tmp_path / "drive", lambda _: 0, Counter())))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == repeats * len(ROWS)
        return used

    peak(1)
    assert peak(100_000) < 1.5 * peak(10_000)


SCREEN = """ ({}) can0  123   [8]  11 22 33 44 55 66 77 88   '."3DUfw.'
 ({})  \x1b[31mcan1\x1b[0m  RX - -  0CF00400   [2]  AA BB
"""


@pytest.mark.parametrize(
    "times",
    [("001.000000", "001.250000"), ("2024-05-01 12:00:01.000000", "2024-05-01 12:00:01.25")],
)
def test_the_screen_format_is_read(read, times):
    (first, second), drops = read(SCREEN.format(*times))
    assert (first[1:], second[1:], drops) == (ROWS[0][1:], ROWS[1][1:], {})
    assert second[0] - first[0] == 0.25


def test_screen_gaps_add_up_and_untimed_frames_are_spaced(read):
    frames, _ = read(SCREEN.format("000.500000", "000.250000") * 2)
    assert [row[0] for row in frames] == [0.5, 0.75, 1.25, 1.5]
    assert [row[0] for row in read(SCREEN.replace("({})", ""))[0]] == [0.001, 0.002]


def test_can_utils_own_screen_lines_are_read(read, program):
    screen = subprocess.run(program("log2long"), input=LOG, capture_output=True, check=True).stdout
    expected = [(*row[:3], row[3] & ~BIT_RATE_SWITCH, row[4]) for row in ROWS]  # It is not shown.
    assert read(screen) == (expected, {})


@pytest.mark.parametrize(
    "saved",
    [
        SAVVYCAN,
        SAVVYCAN.replace("1000000", "1e6").replace(",8,", ",8.0,"),
        SAVVYCAN.replace("Dir,", "").replace("Rx,", ""),
        "\n" + SAVVYCAN.upper().replace(",", ";").replace("00000123", "123") + ";;;\n",
        re.sub("[^,\n]+", r'"\g<0>"', SAVVYCAN),
    ],
    ids=["plain", "as floats", "without direction", "from a spreadsheet", "quoted"],
)
def test_savvycan_is_read(read, saved):
    assert read(saved) == (ROWS[:2], {})


def test_a_time_that_is_no_number_is_counted(read):
    assert read(SAVVYCAN.replace("1000000", "NaN")) == (ROWS[1:2], {"log_unreadable_line": 1})


def test_asc_times_that_are_gaps_add_up(read):
    frames, _ = read(
        "base hex  timestamps relative\n"
        " 1.0 1 123 Rx d 0\n 0.5 1 Statistic: D 0\n 1.0 2 1x Rx d 0\n"
    )
    assert frames == [(1.0, 0, 0x123, 0, ""), (2.5, 1, 1, EXTENDED, "")]


@pytest.mark.parametrize("suffix", [".log", ".asc", ".blf", ".trc", ".csv", ".mf4"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_each_format_is_known_without_its_name(read, tmp_path, suffix, pack):
    log, expected = written_by_python_can(tmp_path, suffix)
    frames, drops = read(pack(log))
    assert ([row[1:] for row in frames], drops) == (expected, {})
    assert frames[2][0] - frames[0][0] == pytest.approx(2)


@pytest.mark.parametrize("suffix", [".asc", ".trc", ".csv"])
def test_a_bad_or_cut_line_loses_nothing_else(read, tmp_path, suffix):
    log, expected = written_by_python_can(tmp_path, suffix, 4)
    log = log.replace(b"01 01", b"01 ZZ", 1).replace(b"AQEB", b"A!EB", 1)
    for cut in range(1, 12):
        frames, drops = read(log.removesuffix(b"End TriggerBlock\n").rstrip()[:-cut])
        assert [row[1:] for row in frames] == [expected[0], expected[2]]
        assert drops == {"log_unreadable_line": 1, "log_cut_short": 1}


def test_a_cut_blf_is_counted_and_a_damaged_one_refused(read, tmp_path):
    log, expected = written_by_python_can(tmp_path, ".blf", 6000)
    frames, drops = read(log[:-2000])
    assert [row[1:] for row in frames] == expected[: max(len(frames), 5000)]
    assert drops == {"log_cut_short": 1}
    with pytest.raises(InputError, match="BLF data is damaged before byte"):
        read(log.replace(b"LOBJ", b"XXXX"))


def test_format_tests_read_as_python_can_reads_them(data):
    paths = sorted(data.glob("format-tests/python-can/*"))
    assert len(paths) == 25
    for path in paths:
        frames, drops = read_path(path, lambda channel: int(channel[3:]) % 256)
        with can.LogReader(path) as reader:
            messages = list(reader)
        assert (len(frames), drops.keys() - {"log_other_line"}) == (len(messages), set()), path.name
        for (time, bus, can_id, flags, payload), message in zip(frames, messages, strict=True):
            assert (time, can_id) == (message.timestamp, message.arbitration_id * (flags != ERROR))
            assert bus == (message.channel - (path.suffix == ".trc")) % 256
            assert payload == message.data.hex() or message.is_remote_frame
            assert bool(flags & ERROR) == message.is_error_frame
            if not message.is_error_frame:
                is_extended = message.is_extended_id or can_id > 0x7FF
                kinds = is_extended, message.is_remote_frame, message.bitrate_switch
                assert (
                    tuple(flags & bit > 0 for bit in (EXTENDED, REMOTE, BIT_RATE_SWITCH)) == kinds
                )


def test_a_real_savvycan_log_is_read_whole(data):
    frames, drops = read_path(data / "leaf/savvycan.csv")
    assert len(frames) == len((data / "leaf/savvycan.csv").read_text().splitlines()) - 1
    assert (frames[0], drops) == ((44.361873, 0, 0x603, 0, "00"), {})


def test_error_frames_in_a_trc_are_counted(read):
    log = ";$FILEVERSION=1.1\n 1) 5.0 Error 0002 4 00 19 08 08\n 2) 8.0 Rx 0100 1 2A\n"
    assert read(log) == ([(0.008, 0, 0x100, 0, "2a")], {"log_error_frame": 1})


@pytest.mark.slow
def test_an_mf4_cut_by_a_power_loss_is_counted(data, read):
    frames, drops = read((data / "j1939/idle-dm1.MF4").read_bytes()[:200_001])
    assert (len(frames), drops) == (5000, {"log_cut_short": 1})


@pytest.mark.slow
def test_a_real_mf4_equals_its_candump_twin(data):
    mf4, drops = read_path(data / "j1939/idle-dm1.MF4", {"can0": 0}.get)  # The twin has only that.
    twin, _ = read_path(data / "j1939/idle-dm1.log.gz")
    assert [row[1:] for row in mf4] == [row[1:] for row in twin]
    assert drops == {"log_unknown_channel": 12278}
    assert np.allclose([row[0] for row in mf4], [row[0] for row in twin], rtol=0, atol=1e-5)


@st.composite
def any_frame(draw):
    flags = draw(st.sampled_from([0, EXTENDED, REMOTE, ERROR, FD, FD | BIT_RATE_SWITCH]))
    data = draw(st.binary(max_size=64 if flags & FD else 8))
    return frame(
        draw(st.integers(0, 0x1FFF_FFFF if flags & EXTENDED else 0x7FF)),
        bytes(len(data)) if flags & REMOTE else data,
        time=draw(st.integers(0, 2 * 10**15)) / 1e6,
        bus=draw(st.integers(0, 1)),
        flags=flags,
    )


@given(st.lists(any_frame(), min_size=1, max_size=5))
def test_written_frames_read_back(batch):
    channels = ["can1", "can10"]
    frames, names, _ = parse_candump(candump_text(join(batch), channels), Counter())
    frames["bus"] = [channels.index(names[bus]) for bus in frames["bus"]]
    assert rows(frames) == rows(join(batch))


@given(st.integers(0, len(LOG)), st.integers(0, 40), st.text("#(). \nRr0F_", max_size=3))
def test_the_kernel_stays_inside_any_text(at, cut, typed):
    text = list(LOG[:at] + typed.encode() + LOG[at + cut : at + 60] + b"\n")
    with patch.object(candump, "_DIGIT", candump._DIGIT.tolist()):
        parse = candump._parse_lines.py_func  # As plain Python, an index out of range raises.
        count, *_ = parse(text, np.zeros(12, FRAME), np.zeros((9, 2), int))
    assert count >= LOG[:at].count(b"\n")


def test_a_title_is_counted_and_rows_above_the_header_are_read(read):
    header, first, second = SAVVYCAN.splitlines()
    log = "\n".join(["My van", first, header, second, ""])
    assert read(log) == (ROWS[:2], {"log_other_line": 1})


@pytest.mark.parametrize(
    ("cell", "microseconds"),
    [(f"44{mark}361{mark}873", 44_361_873) for mark in ",.' \u2019\xa0\u202f"]
    + [("4,43,61,873", 44_361_873), ("250,000", 250_000), ("250.000", 250_000), ("999", 999)]
    + [("1,250,000.00", 1_250_000), ("1.250.000,00", 1_250_000), ("1250000,000", 1_250_000)],
)
def test_savvycan_times_may_have_thousands_separators(read, cell, microseconds):
    frames, drops = read(SAVVYCAN.replace("1000000", f'"{cell}"'))
    assert (frames, drops) == ([(microseconds / 1e6, *ROWS[0][1:]), ROWS[1]], {})


@pytest.mark.parametrize(("cell", "seconds"), [("1,250", 1.25), ("1,700,000.25", 1_700_000.25)])
def test_python_can_times_are_seconds_with_a_fraction(read, cell, seconds):
    log = f"timestamp;arbitration_id;extended;remote;error;dlc;data\n{cell};0x1;0;0;0;0;\n"
    assert read(log) == ([(seconds, 0, 1, 0, "")], {})


TRC_FRAMES = [(0.5, 0, 0x123, 0, "1122"), (0.75, 1, 0xCF00400, EXTENDED | REMOTE, "000000")]


def test_trc_1_2_is_read(read):
    assert read(
        ";$FILEVERSION=1.2\n;$STARTTIME=25569.0;\n"
        " 1)  500.000 1 Rx 0123 2 11 22\n"
        " 2)  600.000 1 Warng FFFFFFFF 4 00 00 00 04 BUSLIGHT\n"
        " 3)  750.000 2 Tx 0CF00400 3 RTR\n"
    ) == (TRC_FRAMES, {"log_other_line": 1})


def test_trc_3_0_is_read(read):
    fd = [(1.0, 0, 0x456, FD | switch, "ab" * 12) for switch in (BIT_RATE_SWITCH, 0)]
    assert read(
        ";$FILEVERSION=3.0\n;$STARTTIME=25569\n;$COLUMNS=N,O,T,B,I,d,R,V,S,A,r,s,L,D\n"
        " 1  500.000 DT 1 123 Rx - - - - - - 2 11 22\n"
        " 2  600.000 XL 1 100 Tx - 00 03 00000456 0 0 1 03 11\n"
        " 3  700.000 EV 1 The driver pressed a key\n"
        " 4  750.000 RR 2 0CF00400 Rx - - - - - - 3\n"
        f" 5 1000.000 BI 1 456 Rx - - - - - - 9{' AB' * 12}\n"
        f" 6 1000.000 FE 1 456 Rx - - - - - - 9{' AB' * 12}\n"
        f" 7 1000.000 FD 1 456 Rx - - - - - - 9{' AB' * 11}\n"
    ) == (TRC_FRAMES + fd, {"log_can_xl_frame": 1, "log_other_line": 1, "log_unreadable_line": 1})


@pytest.mark.parametrize("options", [[], ["-f"]], ids=["classic lines", "CANFD lines"])
def test_can_utils_own_asc_is_read(read, program, options):
    log = re.sub(rb".*20000004.*\n|.*\(1\.125.*\n", b"", LOG) + b"(5.000000) can0 321##0\n"
    command = [program("log2asc"), *options, "can0", "can1"]
    frames, drops = read(subprocess.run(command, input=log, capture_output=True, check=True).stdout)
    assert ([row[1:] for row in frames], drops) == ([row[1:] for row in read(log)[0]], {})


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("CANFD 1 Rx 123 0 0 0 0 1000 50 200000 0", (0x123, 0, "")),
        ("CANFD 1 Rx 123 Door 0 0 1 1 2A 1000 50 200000 0", (0x123, 0, "2a")),
        ("CANFD 1 Rx 123 0 0 1 1 2A", (0x123, FD, "2a")),
        ("CANXL 1 Rx CEFF 1000 50 123x Door 1 1 2A 174 0 0", (0x123, EXTENDED, "2a")),
        ("CANXL 1 Rx FBFF 1000 50 123 1 1 2A a 174 3000 0", (0x123, FD | BIT_RATE_SWITCH, "2a")),
        ("1 EEC1 Rx d 1 2A Length = 1 BitCount = 1 ID = 217056256x", (0xCF00400, EXTENDED, "2a")),
        ("1 A1 Rx d 1 2A Length = 1 BitCount = 1 ID = 291", (0x123, 0, "2a")),
        ("1 A1 Rx d 1 2A", (0xA1, 0, "2a")),
        ("1 CF00400x Rx d 1 2A", (0xCF00400, EXTENDED, "2a")),
        ("1 EEC1 Rx d 1 2A", "log_name_without_id"),
        ("1 Door Rx d 1 2A", "log_name_without_id"),
        ("CANXL 1 Rx XLFF 1000 50 123 e0 0 0 1 1 1f96 00 00000000 2A", "log_can_xl_frame"),
        ("1 123 TxRq d 1 2A", "log_other_line"),
        ("1 Statistic: D 0 R 0", "log_other_line"),
        ("1 123 Rx d 2 2A Length = 1", "log_unreadable_line"),
        ("1 123 R? d 1 2A", "log_unreadable_line"),
        ("1 12", "log_unreadable_line"),
    ],
)
def test_each_asc_event_is_a_frame_or_is_counted(read, event, expected):
    frames, drops = read(f"base hex\n 1.0 {event}\n 2.0 1 1 Rx d 0\n")
    is_frame = isinstance(expected, tuple)
    assert frames[:-1] == ([(1.0, 0, *expected)] if is_frame else [])
    assert drops == ({} if is_frame else {expected: 1})


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "(1.5) can0 123#1122"),
        ("", " (1.5) can0 123 [2] 11 22"),
        ("base hex", " 1.5 1 123 Rx d 2 11 22"),
        ("base hex", " 1.5 CANFD 1 Rx 123 0 0 2 2 11 22 1000 50 0"),
        (";$FILEVERSION=1.1", " 1) 1.5 Rx 0123 2 11 22"),
        (";$FILEVERSION=2.1\n;$COLUMNS=N,O,T,B,I,d,R,L,D", " 1 1.5 DT 1 0123 Rx - 2 11 22"),
        ("Time Stamp,ID,Extended,Bus,LEN,D1,D2", "1500,123,false,0,2,11,22"),
    ],
)
@given(at=st.integers(2, 45), cut=st.integers(0, 30), typed=st.text("-.,9Fx ?\xb2", max_size=3))
def test_no_damaged_line_vanishes(header, line, at, cut, typed):
    damaged = line[:at] + typed + line[at + cut :]
    text = "\n".join([header, line, damaged, line, ""]).encode()
    drops = Counter()
    count = sum(len(batch.frames) for batch in reader_for(text)(iter([text]), drops))
    assert count + drops.total() == 3
    assert count >= 2


@pytest.mark.parametrize("suffix", [".asc", ".blf", ".trc"])
def test_a_logger_that_counts_channels_from_0_starts_at_can0(tmp_path, suffix):
    with can.Logger(path := tmp_path / f"drive{suffix}") as writer:
        for channel in 0, -1:  # python-can adds 1.
            writer(can.Message(1.7e9, 0x123, False, channel=channel))
    assert [row[1] for row in read_path(path, {"can0": 0, "can1": 1}.get)[0]] == [1, 0]
