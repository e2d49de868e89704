import random
import socket

import numpy as np
import pytest

from tests.support.routing import CAN, FLEXRAY, MOST, MOST25, OTHER_CAN, Bench, contents, route
from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, OWN, REMOTE, frame, join
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.ieee1722 import Stream
from vgatewayd.protocols.most import MostMessage, MostPacket, reassemble

EVERY_ID = join([frame(can_id, b"x") for can_id in range(2048)])


def ids_through(gateway, frames):
    gateway.route(frames, 0.0)
    return gateway.drain(OTHER_CAN)["id"].tolist()


def test_of_all_standard_ids_only_routed_ones_come_out():
    gateway = Bench(
        route('bus="can", id=0x123', 'bus="other"'),
        route('bus="can", id=0x200, mask=0x7FC', 'bus="other"'),
        route('bus="can", id=0x300, mask=0x7FE', 'bus="other", id=0x510'),
        route('bus="can", id=0x400, mask=0x7FE', 'bus="other", id=0x600, mask=0x7FF'),
        route('bus="can", id=0x124, extended=true', 'bus="other"'),
        route('bus="quiet", id=0x125', 'bus="other"'),
    )
    assert ids_through(gateway, EVERY_ID) == [
        0x123,
        *range(0x200, 0x204),
        0x510,
        0x511,
        0x600,
        0x600,
    ]
    assert gateway.waiting == ()
    assert [counts["taken"] for counts in gateway.route_counts().values()] == [1, 4, 2, 2, 0, 0]
    assert not gateway.drops


def test_random_masks_match_as_defined_and_as_the_kernel_filters_do():
    rng = random.Random(1)
    masks = [rng.getrandbits(11) | rng.getrandbits(11) for _ in range(5)]
    rules = [(rng.getrandbits(11), rng.choice(masks)) for _ in range(100)]
    gateway = Bench(
        *(
            route(f'bus="can", id={can_id}, mask={mask}', f'bus="other", id={n}, mask=0x7FF')
            for n, (can_id, mask) in enumerate(rules)
        )
    )
    hits = [(i, n) for i in range(2048) for n, (v, mask) in enumerate(rules) if (i ^ v) & mask == 0]
    assert sorted(ids_through(gateway, EVERY_ID)) == sorted(n for _, n in hits)
    filters = gateway.filters(CAN)
    passed = {i for i in range(2048) for value, mask in filters if (i ^ value) & mask == 0}
    assert passed == {i for i, _ in hits}
    assert all(mask & socket.CAN_EFF_FLAG for _, mask in filters)
    assert gateway.filters(OTHER_CAN) == []


@pytest.mark.parametrize("count", [1, 2, 7, 500])
def test_each_of_many_ids_finds_all_its_routes_in_their_order(count):
    rng = random.Random(count)
    pool = [rng.getrandbits(29) | 0x800 for _ in range(2 * count)]
    ids = rng.choices(pool, k=count)
    gateway = Bench(
        *(
            route(f'bus="can", id={can_id}', f'bus="other", id={n}', "priority = 0")
            for n, can_id in enumerate(ids)
        )
    )
    expected = [n for heard in pool for n, can_id in enumerate(ids) if can_id == heard]
    assert ids_through(gateway, join([frame(can_id, b"") for can_id in pool])) == expected


def test_frames_need_not_lie_side_by_side():
    gateway = Bench(route('bus="can", mask=0', 'bus="other"'))
    assert ids_through(gateway, EVERY_ID[:9:4]) == [0, 4, 8]


def test_frames_keep_their_kind_and_our_own_are_never_routed():
    gateway = Bench(route('bus="can", mask=0', 'bus="other"', "priority = 1"))
    frames = join(
        [
            frame(5, b"a", flags=EXTENDED),
            frame(5, bytes(3), flags=REMOTE),
            frame(0x1FFFFFFF, bytes(range(64)), flags=BIT_RATE_SWITCH),
            frame(0, b""),
        ]
    )
    gateway.route(join([frame(1, b"", flags=OWN), frames, frame(2, b"", flags=ERROR)]), 0.0)
    assert contents(gateway.drain(OTHER_CAN)) == contents(frames)


def test_fd_frames_are_padded_and_classic_ones_have_a_limit():
    gateway = Bench(
        route('bus="most", id=1', 'bus="can", id=1, fd=true'),
        route('bus="most", id=2', 'bus="can", id=2'),
    )
    gateway.hear(MOST, MostMessage(1, b"a" * 13), MostMessage(2, b"b" * 9), MostMessage(2, b"c"))
    assert contents(gateway.drain(CAN)) == [(1, FD, b"a" * 13 + bytes(3)), (2, 0, b"c")]
    assert gateway.drops == {"route_too_long": 1}


def test_routes_by_address_read_ids_as_j1939_does():
    ids = [0x18EF1020, 0x18EF1021, 0x18EF1120, 0x18FE1020, 0x020]
    frames = join([frame(can_id, b"") for can_id in ids])
    for addresses, expected in [
        ("source=0x20", [0x18EF1020, 0x18EF1120, 0x18FE1020]),
        ("destination=0x10", [0x18EF1020, 0x18EF1021]),
        ("destination=0xFF", [0x18FE1020]),
        ("source=0x20, destination=0x10", [0x18EF1020]),
    ]:
        assert (
            ids_through(Bench(route(f'bus="can", {addresses}', 'bus="other"')), frames) == expected
        )
    gateway = Bench(route('bus="can", source=0x21', 'bus="other", source=0x80, destination=5'))
    assert ids_through(gateway, frames) == [0x18EF0580]


def test_addresses_cross_between_can_and_most():
    gateway = Bench(
        route('bus="can", source=0x20', 'bus="most", id=7, form="telegrams", keep_addresses=true'),
        route('bus="most", source=0x172', 'bus="other", id=0x18EF0000, keep_addresses=true'),
    )
    gateway.route(join([frame(0x18EF1020, b"a"), frame(0x18FE1020, b"b")]), 0.0)
    assert reassemble(gateway.units(MOST)) == [
        MostMessage(7, b"a", source=0x120, destination=0x110),
        MostMessage(7, b"b", source=0x120, destination=0x3FF),
    ]
    gateway.hear(MOST, *MostMessage(9, b"c", source=0x172, destination=0x105).telegrams())
    gateway.hear(MOST, MostMessage(9, b"d", source=0x172), MostMessage(9, b"e", source=0x173))
    assert contents(gateway.drain(OTHER_CAN)) == [
        (0x18EF0572, EXTENDED, b"c"),
        (0x18EFFF72, EXTENDED, b"d"),
    ]


def test_flexray_frames_get_their_slot_size_channel_and_next_cycle():
    gateway = Bench(
        route('bus="can", id=1', 'bus="flexray", id=12, base_cycle=1, repetition=4, channel="B"'),
        route('bus="can", id=2', 'bus="flexray", id=33, form="checked"'),
    )
    gateway.route(join([frame(1, b"abc"), frame(2, b"abc"), frame(2, b"", flags=REMOTE)]), 0.031)
    assert gateway.units(FLEXRAY) == [
        FlexRayFrame(12, b"abc" + bytes(13), cycle=9, channel="B"),
        FlexRayFrame(33, b"abc\0", cycle=6, checked=True),
    ]
    assert gateway.drops == {"route_remote_frame": 1}


def test_flexray_routes_tell_cycles_and_channels_apart_and_skip_null_frames():
    gateway = Bench(
        route('bus="flexray", id=12, base_cycle=1, repetition=4', 'bus="can", id=1', "length = 3"),
        route('bus="flexray", id=40, channel="B"', 'bus="can", id=2', "offset = 1\nlength = 2"),
    )
    heard = gateway.hear(
        FLEXRAY,
        *(FlexRayFrame(12, bytes([cycle]) * 16, cycle) for cycle in range(4, 10)),
        FlexRayFrame(12, bytes(16), cycle=1, null=True),
        *(FlexRayFrame(40, on.encode() * 3, channel=on) for on in ("A", "B", "AB")),
        FlexRayFrame(40, b"ab", channel="B"),
    )
    assert [data for _, _, data in contents(gateway.drain(CAN))] == [
        b"\5" * 3,
        b"\t" * 3,
        b"BB",
        b"BA",
    ]
    assert [row[:2] for row in heard[:3]] == [(12, 0), (0x1000C, EXTENDED), (0x2000C, EXTENDED)]
    assert len(heard) == 10
    assert gateway.drops == {"route_too_short": 1}


def test_most_messages_are_cut_anew_for_another_generation():
    gateway = Bench(
        route('bus="most", mask=0, operation="any"', 'bus="most25", form="telegrams"'),
        route('bus="most", form="packet"', 'bus="most25", form="packet", destination=0x101'),
    )
    data = bytes(range(100))
    heard = gateway.hear(
        MOST, *MostMessage(0x3102202, data, operation=0).telegrams(150), MostPacket(data)
    )
    gateway.hear(MOST, MostPacket(bytes(1015)))
    assert gateway.units(MOST25) == [
        *MostMessage(0x3102202, data, operation=0, source=0x180).telegrams(25),
        MostPacket(data, 0x180, 0x101, 25),
    ]
    assert [flags & REMOTE for _, flags, _ in heard] == [REMOTE, REMOTE]
    assert gateway.drops == {"route_too_long": 1}


def test_only_a_most_status_is_a_reading():
    gateway = Bench(route('bus="most", id=0x3102202', 'bus="flexray", id=40'))
    heard = gateway.hear(
        MOST, MostMessage(0x3102202, b"no", 0xF), MostMessage(0x3102202, b"y" * 70)
    )
    assert [unit.payload for unit in gateway.units(FLEXRAY)] == [b"y" * 70]
    assert heard == [(0x3102202, EXTENDED | REMOTE, b"no"), (0x3102202, EXTENDED, b"y" * 64)]


def test_a_log_on_a_flexray_bus_cannot_route_what_a_datagram_left_behind():
    gateway = Bench(route('bus="flexray", id=40', 'bus="can", id=1'))
    gateway.hear(FLEXRAY, FlexRayFrame(40, b"ab"))
    gateway.route(join([frame(40, b"cd", bus=FLEXRAY)] * 1000), 0.0)
    assert contents(gateway.drain(CAN)) == [(1, 0, b"ab")]


@pytest.mark.parametrize(
    ("sender_hz", "limit", "passed"), [(1000, "", 101), (1000, "burst = 20", 120), (10, "", 100)]
)
def test_a_rate_limit_holds_and_forgives_jitter(sender_hz, limit, passed):
    gateway = Bench(route('bus="can", id=1', 'bus="other"', f"max_rate = 10\n{limit}"))
    frames = np.repeat(frame(1, b""), 10 * sender_hz)
    jitter = np.random.default_rng(1).uniform(0, 0.3, len(frames))
    frames["time"] = (np.arange(len(frames)) + jitter) / sender_hz
    assert len(ids_through(gateway, frames)) == passed
    assert gateway.drops["route_rate_limit"] == len(frames) - passed


def test_only_a_route_that_opts_in_holds_back_implausible_frames():
    gateway = Bench(
        route('bus="can", id=1', 'bus="other", id=2', "plausible_only = true"),
        route('bus="can", id=1', 'bus="other", id=3'),
        route('bus="flexray", id=40', 'bus="other", id=4', "plausible_only = true"),
        plausible=lambda frames: frames["data"][:, 0] < 200,
    )
    gateway.hear(FLEXRAY, FlexRayFrame(40, b"\xff"), FlexRayFrame(1, null=True), FlexRayFrame(40))
    assert ids_through(gateway, join([frame(1, b"\xff"), frame(1, b"\1")])) == [3, 2, 3, 4]
    assert gateway.drops == {"route_implausible": 2}


def test_a_corrupt_message_is_counted_and_its_neighbours_pass():
    gateway = Bench()
    checked = FlexRayFrame(2, b"ab", checked=True)
    (datagram,) = Stream().encode([checked, checked, MostMessage(1), FlexRayFrame(3, b"cd")])
    spoilt = bytearray(datagram)
    spoilt[21] ^= 1
    spoilt[41] ^= 1
    assert contents(gateway.receive(FLEXRAY, bytes(spoilt), "peer", 0.0)) == [(3, 0, b"cd")]
    assert len(gateway.receive(FLEXRAY, datagram[:-1], "peer", 0.0)) == 0
    assert len(gateway.receive(FLEXRAY, bytes(40), "peer", 0.0)) == 0
    causes = (
        "flexray_header_crc flexray_frame_crc ieee1722_other_type ieee1722_length ieee1722_header"
    )
    assert gateway.drops == dict.fromkeys(causes.split(), 1)


def test_late_repeated_and_reflected_datagrams_are_dropped_but_a_restart_is_heard():
    gateway, peer = Bench(route('bus="can", id=1', 'bus="flexray", id=40')), Stream()
    datagrams = [peer.encode([FlexRayFrame(slot)])[0] for slot in range(1, 9)]

    def slots(numbers, now):
        heard = (gateway.receive(FLEXRAY, datagrams[number], "peer", now) for number in numbers)
        return [slot for frames in heard for slot in frames["id"].tolist()]

    assert slots([0, 1, 1, 4, 3, 5], 0.0) == [1, 2, 5, 6]
    assert slots([0, 1, 7], 0.1) == [1, 2, 8]
    assert slots([2, 3], 5.0) == [3, 4]
    gateway.route(frame(1, b""), 5.0)
    assert len(gateway.receive(FLEXRAY, gateway.drain(FLEXRAY, 5.0)[0], "peer", 5.0)) == 0
    assert gateway.drops == {"ieee1722_late": 2, "ieee1722_lost": 7, "ieee1722_own_echo": 1}
