import numpy as np

from tests.support.routing import CAN, FLEXRAY, OTHER_CAN, QUIET, Bench, contents, route
from vgatewayd.core.frames import frame, join
from vgatewayd.gateway.output_queue import CAPACITY
from vgatewayd.protocols.ieee1722 import decode, read_header

BRIDGE = route('bus="can", mask=0', 'bus="other"')


def numbered(*ids):
    return join([frame(can_id, number.to_bytes(2)) for number, can_id in enumerate(ids)])


def test_urgent_frames_go_first_and_each_id_keeps_its_order():
    gateway = Bench(BRIDGE)
    frames = numbered(0x700, 0x100, 0x700, 0x0CF00400, 0x100, 0x001)
    gateway.route(frames, 0.0)
    assert contents(gateway.drain(OTHER_CAN)) == contents(frames[[5, 1, 4, 3, 0, 2]])


def test_what_a_bus_does_not_take_is_retried_behind_anything_more_urgent():
    gateway = Bench(BRIDGE)
    gateway.route(numbered(0x500, 0x501, 0x502), 0.0)
    gateway.due(OTHER_CAN, 0.0)
    gateway.sent(OTHER_CAN, 1)
    gateway.route(numbered(0x503, 0x100), 0.1)
    assert gateway.waiting == (OTHER_CAN,)
    assert gateway.drain(OTHER_CAN, 0.1)["id"].tolist() == [0x100, 0x501, 0x502, 0x503]
    assert gateway.waiting == ()
    assert not gateway.drops


def test_a_stale_frame_is_never_sent_when_the_bus_comes_back():
    gateway = Bench(
        route('bus="can", id=1', 'bus="other"', "deadline_ms = 1000"),
        route('bus="can", id=2', 'bus="other"', "deadline_ms = 50"),
    )
    gateway.route(numbered(1, 2), 10.0)
    for now, expected in [(10.04, [1, 2]), (10.06, [1]), (11.01, [])]:
        assert gateway.due(OTHER_CAN, now)["id"].tolist() == expected
        gateway.sent(OTHER_CAN, 0)
    assert gateway.waiting == ()
    assert gateway.drops == {"output_deadline": 2}


def test_a_backlog_sheds_the_least_urgent_and_counts_each():
    gateway = Bench(BRIDGE)
    gateway.route(np.repeat(frame(0x700, b""), CAPACITY + 10), 0.0)
    gateway.due(OTHER_CAN, 0.0)
    gateway.sent(OTHER_CAN, 0)
    gateway.route(np.repeat(frame(0x100, b""), 100), 0.0)
    gateway.due(OTHER_CAN, 0.0)
    gateway.sent(OTHER_CAN, 0)
    sent = gateway.drain(OTHER_CAN)["id"].tolist()
    assert sent == [0x100] * 100 + [0x700] * (CAPACITY // 2 - 100)
    assert gateway.drops == {"output_queue_full": CAPACITY + 110 - len(sent)}


def test_datagrams_that_were_not_sent_come_again_with_no_gap_in_their_numbers():
    gateway = Bench(route('bus="can", id=1', 'bus="flexray", id=40'))
    gateway.route(numbered(*[1] * 300), 0.0)
    first = gateway.due(FLEXRAY, 0.0)[:2]
    gateway.sent(FLEXRAY, 2)
    datagrams = first + gateway.drain(FLEXRAY)
    assert [read_header(datagram)[1] for datagram in datagrams] == list(range(5))
    numbers = [int.from_bytes(unit.payload) for datagram in datagrams for unit in decode(datagram)]
    assert numbers == list(range(300))


def test_own_frames_share_the_queue_and_need_permission():
    gateway = Bench(BRIDGE)
    gateway.route(numbered(0x300), 0.0)
    gateway.submit(
        join([frame(0x7DF, b"ask", bus=bus) for bus in (OTHER_CAN, QUIET, FLEXRAY)]), 0.0
    )
    gateway.submit(frame(0x7E0, b"", bus=CAN), 0.0, deadline_s=0.01)
    assert gateway.waiting == (CAN, OTHER_CAN)
    assert contents(gateway.drain(OTHER_CAN)) == [(0x7DF, 0, b"ask"), (0x300, 0, bytes(2))]
    assert len(gateway.drain(CAN, 0.02)) == 0
    assert gateway.drops == {"transmit_disabled": 2, "output_deadline": 1}
