import random
from contextlib import suppress

import pytest

from vgatewayd.protocols import wave
from vgatewayd.protocols.record import FrameError
from vgatewayd.protocols.wave_record import Item, RecordAssembler, read_piece, write_record

DATA = bytes.fromhex("deadbeef")
WSM = bytes.fromhex("03007f07038004deadbeef")
SOURCE = bytes.fromhex("020000000001")
MAC_HEADER = "88000000 ffffffffffff 020000000001 ffffffffffff 0000 2000"


def test_short_message_vectors():
    extended = bytes.fromhex("0b 03 0f01ac 10010c 040194 00 7f 07 038004deadbeef")
    assert wave.write_wsm(DATA, 0x7F) == WSM
    extensions = {wave.CHANNEL: 172, wave.RATE: 12, wave.POWER: 20 + 128}
    assert wave.write_wsm(DATA, 0x7F, extensions) == extended
    assert wave.read_wsm(WSM) == wave.read_wsm(extended) == (0x7F, DATA)


@pytest.mark.parametrize(
    ("psid", "encoded"),
    [
        *[(0, "00"), (0x7F, "7f"), (0x80, "8000"), (0x407F, "bfff")],
        *[(0x4080, "c00000"), (0x20407F, "dfffff"), (0x204080, "e0000000")],
        (0x1020407F, "efffffff"),
    ],
)
def test_psid_vectors(psid, encoded):
    assert wave.write_psid(psid).hex() == encoded
    assert wave.read_wsm(wave.write_wsm(DATA, psid)) == (psid, DATA)


@pytest.mark.parametrize(
    ("length", "start"),
    [
        (124, "7f 0380 7c"),
        (127, "8082 0380 7f"),
        (128, "8084 0380 8180"),
        (256, "8105 0380 820100"),
    ],
)
def test_the_two_layers_count_lengths_differently(length, start):
    assert wave.write_wsm(bytes(length), 0x7F) == bytes.fromhex("03007f" + start) + bytes(length)


@pytest.mark.parametrize(
    ("snap", "llc", "fcs"), [(True, "aaaa0300000088dc", "06156c81"), (False, "88dc", "75aaf451")]
)
def test_psdu_vectors(snap, llc, fcs):
    psdu = bytes.fromhex(MAC_HEADER + llc + WSM.hex() + fcs)
    assert wave.write_psdu(WSM, SOURCE, snap=snap) == psdu
    assert wave.read_psdu(psdu) == WSM


@pytest.mark.parametrize(
    ("rate", "length", "packed", "symbols", "pad"),
    [
        (18, 100, "8d0c00", 6, 42),
        (6, 49, "2a0602", 9, 18),
        (6, 43, "6a0500", 8, 18),
        (27, 49, "2c0602", 2, 18),
    ],
)
def test_ofdm_vectors(rate, length, packed, symbols, pad):
    psdu = b"\xff" * length
    assert wave.symbols_and_pad(rate, length) == (symbols, pad)
    assert wave.write_ppdu(psdu, rate) == bytes.fromhex(packed + "0000") + psdu + bytes(
        (6 + pad) // 8
    )


def test_rate_bits_in_sending_order():
    sent = [f"{bits:04b}"[::-1] for bits in wave.RATE_BITS.values()]
    assert sent == ["1101", "1111", "0101", "0111", "1001", "1011", "0001", "0011"]


def test_every_length_comes_back_through_all_layers():
    rng = random.Random(1)
    for length in range(2296 - wave.MAX_OVERHEAD + 1):
        data = rng.randbytes(length)
        wsm = wave.write_wsm(data, 0x1020407F)
        psdu = wave.write_psdu(wsm, SOURCE, sequence=3 * length, snap=length % 2)
        assert len(wsm) <= length + wave.MAX_OVERHEAD
        assert wave.read_datagram(wave.write_ppdu(psdu, rng.choice(list(wave.RATE_BITS)))) == data


def test_a_roadside_unit_gets_its_text():
    datagram = wave.write_immediate_forward(DATA, 0x82, 172)
    assert datagram.decode().splitlines() == [
        *("Version=0.7", "Type=vgatewayd", "PSID=0x8002", "Priority=0", "TxMode=CONT"),
        *("TxChannel=172", "TxInterval=0", "DeliveryStart=", "DeliveryStop=", "Signature=False"),
        *("Encryption=False", "Payload=DEADBEEF"),
    ]
    assert wave.read_datagram(datagram) == DATA


def test_no_flipped_bit_of_a_radio_frame_changes_its_data():
    good = wave.write_ppdu(wave.write_psdu(WSM, SOURCE), 6)
    for bit in range(8 * len(good)):
        with pytest.raises(FrameError, match=r"wave_signal|wave_fcs"):
            wave.read_datagram((int.from_bytes(good) ^ 1 << bit).to_bytes(len(good)))


ITEMS = [
    Item("vehicle", "", "drivable", 0.25),
    Item("part", "kühler/Ω", "unknown", None),
    *(Item("sensor", f"Engine.Signal{n}", "faulty", n / 10, n == 7) for n in range(600)),
]


def collect(pieces):
    collector = RecordAssembler()
    records = [record for piece in pieces for record in collector.add(read_piece(piece))]
    return records + list(collector.flush())


def test_record_layout():
    items = [Item("sensor", "A.x", "ok", 1.0), Item("sensor", "A.y", "faulty", None, True)]
    assert write_record("van", 7, 2.0, items, 100) == [
        bytes.fromhex("5647 01 00000007 0000 0001 4000000000000000 03")
        + b"van"
        + bytes.fromhex("09 3f800000 00 03 412e78  1b 7fc00000 02 01 79")
    ]


@pytest.mark.parametrize("limit", [587, 1387])
def test_a_long_record_is_split_and_joined_in_any_order(limit):
    pieces = write_record("van", 3, 12.5, ITEMS, limit)
    assert len(pieces) > 3
    assert max(map(len, pieces)) <= limit
    (record,) = collect([pieces[-1], *reversed(pieces)])
    assert record["missing_pieces"] == 0
    assert (record["vehicle"], record["state"], record["score"]) == ("van", "drivable", 0.25)
    assert record["parts"] == {"kühler/Ω": {"state": "unknown", "score": None}}
    assert record["sensors"] == {
        item.name: {"state": "faulty", "value": item.value} for item in ITEMS[2:]
    }
    assert record["suspects"] == ["Engine.Signal7"]


def test_a_lost_piece_costs_only_its_own_items():
    first, second = (write_record("van", number, 1.0, ITEMS, 1387) for number in (1, 2))
    broken, whole = collect(first[1:] + second)
    assert (broken["missing_pieces"], broken["state"], whole["missing_pieces"]) == (1, "unknown", 0)
    assert 0 < len(broken["sensors"]) < 600
    assert broken["sensors"].items() <= whole["sensors"].items()


def test_the_longest_names_fit_the_smallest_message():
    pieces = write_record("🚐" * 128, 0, 0.0, [Item("part", "é" * 300, "safe", 1e300)] * 2, 587)
    assert max(map(len, pieces)) <= 587
    assert collect(pieces)[0]["parts"] == {"é" * 127: {"state": "safe", "score": None}}


def test_any_bytes_give_data_or_the_declared_error():
    rng = random.Random(2)
    piece = write_record("van", 1, 1.0, ITEMS[:5], 600)[0]
    wsm = wave.write_wsm(piece, 0x80, {wave.CHANNEL: 172})
    psdu = wave.write_psdu(wsm, SOURCE)
    for parse, good in [
        (read_piece, piece),
        (wave.read_wsm, wsm),
        (lambda data: wave.read_psdu(data, has_fcs=False), psdu),
        (wave.read_datagram, wave.write_ppdu(psdu, 4.5)),
        (wave.read_datagram, wave.write_immediate_forward(piece, 1, 172)),
    ]:
        accepted = 0
        for _ in range(1000):
            data = bytearray(good[: rng.randrange(1, 3 * len(good))])
            data[rng.randrange(len(data))] = rng.randrange(256)
            with suppress(FrameError):
                parse(bytes(data))
                accepted += 1
        assert accepted < 1000
