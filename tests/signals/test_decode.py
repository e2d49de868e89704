import json
import math

import can
import cantools
import numpy as np
import pytest
from cantools.database import Message, Signal
from cantools.database.conversion import BaseConversion
from hypothesis import given
from hypothesis import strategies as st

from vgatewayd.buses.logs.drives import log_config
from vgatewayd.core.frames import ERROR, OWN, REMOTE, frame, join
from vgatewayd.pipeline.listing import decoded_frames, decoded_lines
from vgatewayd.signals.bits import read_bits, write_bits
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.decode import Decoder
from vgatewayd.signals.directory import BusMessages, Directory
from vgatewayd.signals.vehicle import load_vehicle

MULTIPLEXED = """VERSION ""
BO_ 1 M: 8 X
 SG_ Common : 56|8@1+ (1,0) [0|0] "" X
 SG_ Outer M : 0|2@1+ (1,0) [0|0] "" X
 SG_ Inner m1M : 8|3@1+ (1,0) [0|0] "" X
 SG_ Plain m0 : 8|16@1- (0.5,3) [0|0] "" X
 SG_ Deep m2 : 23|12@0+ (2,0) [0|0] "" X
 SG_ Other m0 : 16|16@1+ (1,0) [0|0] "" X
SG_MUL_VAL_ 1 Inner Outer 1-2;
SG_MUL_VAL_ 1 Plain Outer 0-0;
SG_MUL_VAL_ 1 Deep Inner 2-4, 6-6;
SG_MUL_VAL_ 1 Other Inner 0-1, 5-5, 7-7;
"""


def decode(messages, *frames):
    decoder = Decoder(Catalog(Directory([BusMessages("bus", messages)])))
    return [values for _, values in decoded_frames(decoder, join(frames))]


def expected(message, data):
    values = message.decode(data, decode_choices=False, allow_truncated=True)
    return {f"{message.name}.{k}": v if math.isfinite(v) else None for k, v in values.items()}


@st.composite
def messages(draw):
    size = draw(st.sampled_from([8, 12, 64]))
    signals, free = [], 0
    order = draw(st.sampled_from(["big_endian", "little_endian"]))
    while len(signals) < 8:
        is_float = draw(st.integers(0, 4)) == 0
        length = draw(st.sampled_from([32, 64]) if is_float else st.integers(1, 64))
        first = free + draw(st.integers(0, 9))
        if (free := first + length) > size * 8:
            break
        scale, offset = draw(st.sampled_from([(1, 0), (3, -40), (0.1, 0), (-0.25, 1.5)]))
        conversion = BaseConversion.factory(scale, offset, is_float=is_float)
        start, is_signed = first ^ 7 if order == "big_endian" else first, draw(st.booleans())
        signals.append(Signal(f"S{first}", start, length, order, is_signed, conversion=conversion))
    return Message(0x123, "M", size, signals)


@given(messages(), st.binary(min_size=64, max_size=64), st.integers(0, 64))
def test_any_layout_and_length_decodes_as_cantools_does(message, noise, cut):
    for data in noise[: message.length], noise[: min(cut, message.length)]:
        wanted = expected(message, data)
        assert decode([message], frame(0x123, data)) == ([wanted] if wanted else [])


@given(st.binary(min_size=1, max_size=8))
def test_extended_multiplexing_decodes_as_cantools_does(data):
    message = cantools.database.load_string(MULTIPLEXED).messages[0]
    [values] = decode([message], frame(1, data))
    if data[0] & 3 == 3:  # cantools refuses an unknown value
        assert values == {"M.Outer": 3} | ({"M.Common": data[7]} if len(data) == 8 else {})
    else:
        assert values == expected(message, data)


@given(st.integers(0, 63), st.integers(1, 64), st.booleans(), st.integers(0, 2**64 - 1))
def test_written_bits_read_back_and_touch_no_others(first, length, big_endian, raw):
    start, data = first ^ 7 if big_endian else first, np.full(16, 0xFF, np.uint8)
    write_bits(data, start, length, big_endian, np.uint64(raw))
    assert read_bits(data, start, length, big_endian) == raw % 2**length
    assert np.unpackbits(data).sum() == 128 - length + (raw % 2**length).bit_count()


def test_only_other_nodes_data_frames_of_the_right_width_are_decoded():
    message = Message(0x123, "M", 1, [Signal("S", 0, 8)])
    others = [frame(0x123, b"\1", flags=flag) for flag in (ERROR, REMOTE, OWN, 1)]
    assert decode([message], *others, frame(0x124, b"\1"), frame(0x123, b"\2")) == [{"M.S": 2}]


@pytest.mark.parametrize(
    "log", ["mustang/drive", "rav4/drive", "obd-car/morning", "obd-car/afternoon"]
)
def test_real_drives_decode_as_cantools_does(data, log):
    path = data / f"{log}.log.gz"
    dbc = next(path.parent.glob("*.dbc"))
    database = cantools.database.load_file(dbc, strict=False)
    known = {(m.frame_id, m.is_extended_frame): m for m in database.messages}
    ours = {}
    for line in map(json.loads, decoded_lines(path, load_vehicle(log_config([dbc], None)))):
        ours.setdefault(line["time"], []).append(line["signals"])
    compared = 0
    for heard in can.LogReader(path):
        if not (message := known.get((heard.arbitration_id, heard.is_extended_id))):
            continue
        try:
            wanted = message.decode(heard.data, decode_choices=False)
        except cantools.database.DecodeError:
            continue
        wanted = {f"{message.name}.{name}": value for name, value in wanted.items()}
        candidates = ours[heard.timestamp]
        got = candidates.pop([values.keys() for values in candidates].index(wanted.keys()))
        for name in (name for name in got if got[name] != wanted[name]):
            named = message.decode(heard.data)[name.partition(".")[2]]
            assert got[name] is None
            assert not isinstance(named, int | float)
        compared += 1
    assert compared > 20_000
