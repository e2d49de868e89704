import random
import zlib

import pytest

from tests.support.routing import CAN, FLEXRAY, MOST, MOST25, OTHER_CAN, Bench, contents, route
from vgatewayd.core.frames import BIT_RATE_SWITCH, EXTENDED, FD, REMOTE, frame, join
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.ieee1722 import Stream
from vgatewayd.protocols.most import MostMessage, MostPacket, reassemble

FD_LENGTHS = [*range(9), 12, 16, 20, 24, 32, 48, 64]


def random_frames(rng, count):
    def one():
        flags = rng.choice([0, 0, FD, FD | BIT_RATE_SWITCH, REMOTE]) | rng.choice([0, EXTENDED])
        length = rng.choice(FD_LENGTHS) if flags & FD else rng.randrange(9)
        data = bytes(length) if flags & REMOTE else rng.randbytes(length)
        return frame(rng.getrandbits(29 if flags & EXTENDED else 11), data, flags=flags)

    return join([one() for _ in range(count)])


def carry(sender, receiver, bus):
    batch = sender.drain(bus)
    if bus in (CAN, OTHER_CAN):
        receiver.route(batch, 0.0)
    else:
        for datagram in batch:
            receiver.receive(bus, datagram, "peer", 0.0)


@pytest.mark.parametrize(
    ("bus", "carrier", "form"),
    [
        (FLEXRAY, 'bus="flexray", tunnel=5', ""),
        (FLEXRAY, 'bus="flexray", tunnel=100, base_cycle=1, repetition=2', ', form="checked"'),
        (MOST, 'bus="most", tunnel=0xA001C00', ""),
        (MOST, 'bus="most", tunnel=0xA001C00', ', form="telegrams"'),
        (MOST25, 'bus="most25", tunnel=0xA001C00', ', form="telegrams"'),
        (MOST25, 'bus="most25", tunnel=0, form="packet"', ""),
        (OTHER_CAN, 'bus="other", tunnel=0x700', ""),
        (OTHER_CAN, 'bus="other", tunnel=0x18EF0000', ", fd=true"),
    ],
)
def test_4000_can_frames_go_there_and_back_without_an_error(bus, carrier, form):
    sender = Bench(route('bus="can", mask=0', carrier + form, "priority = 2"))
    receiver = Bench(route(f"{carrier}, mask=0", 'bus="can"'), vehicle="other")
    frames, arrived = random_frames(random.Random(carrier), 4000), []
    for start in range(0, len(frames), 250):
        sender.route(frames[start : start + 250], 0.0)
        carry(sender, receiver, bus)
        arrived += contents(receiver.drain(CAN))
    assert arrived == contents(frames)
    assert not sender.drops + receiver.drops


@pytest.mark.parametrize(
    ("bus", "name", "make"),
    [
        (
            FLEXRAY,
            "flexray",
            lambda rng, n: FlexRayFrame(rng.randint(33, 2047), rng.randbytes(n % 255)),
        ),
        (MOST, "most", lambda rng, n: MostMessage(rng.getrandbits(28), rng.randbytes(n % 1525))),
    ],
)
def test_4000_messages_of_every_length_cross_classic_can_without_an_error(bus, name, make):
    sender = Bench(route(f'bus="{name}", mask=0', 'bus="can", tunnel=0x700'))
    receiver = Bench(route('bus="can", tunnel=0x700, mask=0', f'bus="{name}"'))
    rng = random.Random(name)
    for start in range(0, 4000, 25):
        units = [make(rng, number) for number in range(start, start + 25)]
        sender.hear(bus, *units)
        carry(sender, receiver, CAN)
        assert receiver.units(bus) == units
    assert not sender.drops + receiver.drops


def test_layout():
    gateway = Bench(route('bus="can", mask=0', 'bus="other", tunnel=0x700'))
    gateway.route(frame(0x18EF1020, b"\xaa\xbb"), 0.0)
    record = bytes.fromhex("18ef1020 01 0020 0010 c002 aabb")
    record += zlib.crc32(record).to_bytes(4)
    assert contents(gateway.drain(OTHER_CAN)) == [
        (0x700, 0, b"\x60\x00" + record[:6]),
        (0x700, 0, b"\x60\x01" + record[6:12]),
        (0x700, 0, b"\xe0\x02" + record[12:]),
    ]


def test_only_the_named_ids_leave_a_tunnel():
    sender = Bench(route('bus="can", mask=0', 'bus="flexray", tunnel=40'))
    receiver = Bench(
        route('bus="flexray", tunnel=40, id=0x100, mask=0x7FE', 'bus="can"'),
        route('bus="flexray", tunnel=40, source=0x21', 'bus="other"'),
        route('bus="flexray", tunnel=41, mask=0', 'bus="most", id=1'),
        vehicle="other",
    )
    sender.route(join([frame(i, b"") for i in [*range(2048), 0x18EF1020, 0x18EF1021]]), 0.0)
    carry(sender, receiver, FLEXRAY)
    assert receiver.waiting == (CAN, OTHER_CAN)
    assert receiver.drain(CAN)["id"].tolist() == [0x100, 0x101]
    assert receiver.drain(OTHER_CAN)["id"].tolist() == [0x18EF1021]


@pytest.fixture
def segments():
    """Gives the classic CAN frames that carry a message."""
    sender = Bench(route('bus="can", mask=0', 'bus="other", tunnel=0x700'))

    def cut(can_id, data):
        sender.route(frame(can_id, data), 0.0)
        batch = sender.drain(OTHER_CAN)
        return [batch[index : index + 1] for index in range(len(batch))]

    return cut


def reassembled(pieces):
    receiver = Bench(route('bus="other", tunnel=0x700, mask=0', 'bus="can"'))
    receiver.route(join(pieces), 0.0)
    return [data for _, _, data in contents(receiver.drain(CAN))], receiver.drops


def test_each_mishap_is_counted_by_its_cause(segments):
    a, b = segments(1, b"a" * 8), segments(1, b"b" * 8)
    late = a[3].copy()
    late["time"] = 2.1
    for pieces, drops in [
        ([a[0], a[2]], {"segment_out_of_order": 1}),
        ([a[0], a[1], a[1]], {"segment_out_of_order": 1}),
        ([a[3]], {"segment_no_start": 1}),
        (a[:2], {"segment_restarted": 1}),
        (a[:2] + b[2:], {"segment_check": 1}),
        ([*a[:3], late], {"segment_timeout": 1, "segment_no_start": 1}),
        ([frame(0x700, b"\x80", bus=OTHER_CAN)], {"segment_malformed": 1}),
    ]:
        assert reassembled(pieces + b) == ([b"b" * 8], drops)


def test_an_endless_message_is_cut_off():
    pieces = [frame(0x700, n.to_bytes(2) + bytes(62), bus=OTHER_CAN) for n in range(35)]
    assert reassembled(pieces) == ([], {"segment_too_long": 1, "segment_no_start": 1})


def test_an_urgent_message_overtakes_one_that_is_half_sent(segments):
    slow, urgent = segments(0x700, b"slow"), segments(0x001, b"urgent")
    assert reassembled(slow[:2] + urgent + slow[2:]) == ([b"urgent", b"slow"], {})


def mangled(rng, items):
    """Lose, repeat, swap and delay some."""
    timed = [
        (index + (rng.random() < 0.05) * rng.uniform(0, 12), item)
        for index, item in enumerate(items)
        for _ in range(rng.choices([0, 1, 2], [5, 90, 5])[0])
    ]
    return [item for _, item in sorted(timed, key=lambda pair: pair[0])]


def test_mangled_segments_never_make_a_wrong_message(segments):
    rng = random.Random(1)
    sent = [rng.randbytes(8) for _ in range(2000)]
    arrived, drops = reassembled(mangled(rng, [p for data in sent for p in segments(1, data)]))
    assert set(arrived) <= set(sent)
    assert 500 < len(arrived) < 2000
    assert drops["segment_check"] > 0


def test_mangled_telegrams_never_make_a_wrong_message():
    rng = random.Random(2)
    sent = [MostMessage(rng.randrange(2), rng.randbytes(30)) for _ in range(500)]
    arrived = reassemble(mangled(rng, [piece for one in sent for piece in one.telegrams(25)]))
    assert set(arrived) <= set(sent)
    assert 150 < len(arrived) < 500


def test_interleaved_transfers_finish_up_to_a_bound():
    gateway = Bench()
    pairs = [MostMessage(number, bytes(20)).telegrams(25) for number in range(40)]
    gateway.hear(MOST, *(first for first, _ in pairs))
    assert len(gateway.hear(MOST, *(last for _, last in pairs))) == 32
    assert gateway.drops == {"segment_too_many_open": 8, "segment_no_start": 8}


def test_noise_in_datagrams_and_tunnels_puts_no_other_id_on_a_bus():
    gateway = Bench(
        route('bus="flexray", tunnel=40, id=0x100, mask=0x700', 'bus="can"'),
        route('bus="most", mask=0, operation="any"', 'bus="can", id=0x200, fd=true'),
    )
    sender = Bench(route('bus="can", mask=0', 'bus="flexray", tunnel=40'), vehicle="other")
    sender.route(join([frame(0x123, b"abc"), frame(0x456, b"def")]), 0.0)
    units = [*MostMessage(1, bytes(30)).telegrams(25), MostMessage(2, b"a"), MostPacket(b"b")]
    good = {FLEXRAY: sender.drain(FLEXRAY)[0], MOST: Stream().encode(units)[0]}
    rng, sent = random.Random(3), set()
    for _ in range(5000):
        bus = rng.choice([FLEXRAY, MOST])
        datagram = bytearray(good[bus])
        for _ in range(rng.randint(1, 3)):
            datagram[rng.randrange(16, len(datagram))] = rng.randrange(256)
        gateway.receive(bus, bytes(datagram), "peer", 0.0)
        sent.update(row if row[0] != 0x200 else 0x200 for row in contents(gateway.drain(CAN)))
    assert sent == {(0x123, 0, b"abc"), 0x200}
