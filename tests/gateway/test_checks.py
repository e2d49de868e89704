import re

import pytest

from tests.support.routing import BUSES, Bench, route
from vgatewayd.core.errors import InputError


@pytest.mark.parametrize(
    ("origin", "target", "complaint"),
    [
        ('bus="can", id=1', 'bus="quiet"', "may not transmit; give it transmit = true"),
        ('bus="cna", id=1', 'bus="other"', 'no bus "cna"; did you mean "can"?'),
        ('bus="can", message="Engine"', 'bus="other"', 'has no message "Engine"'),
        ('bus="can", id=1', 'bus="flexray"', "needs an id"),
        ('bus="can", id=1', 'bus="flexray", id=2048', "no FlexRay slot"),
        ('bus="can", id=1', 'bus="flexray", tunnel=0', "no FlexRay slot"),
        ('bus="can", id=1', 'bus="most", id=0x1FFFFFFF', "no MOST function"),
        ('bus="can", id=1', 'bus="most", id=1, form="packet"', "packet has no ID"),
        ('bus="can", id=1', 'bus="most", id=1, destination=5', 'needs form = "telegrams"'),
        ('bus="can", id=1', 'bus="most", id=1, form="checked"', "has no meaning"),
        ('bus="can", id=1, repetition=2', 'bus="other"', '"repetition" has no meaning'),
        ('bus="can", id=1', 'bus="flexray", id=1, channel="AB", form="checked"', "a route each"),
        ('bus="can", source=0x100', 'bus="other"', "from 0 to 0xFF"),
        ('bus="can", id=0x800, extended=false', 'bus="other"', "needs 29 bits"),
        ('bus="can", mask=0', 'bus="other", extended=false', "do not fit in 11 bits"),
        ('bus="can", id=0x100, mask=0x7F0', 'bus="flexray", id=20', "bits 0xf of each ID are kept"),
        ('bus="flexray", id=3', 'bus="can", id=1', "16 bytes do not fit the 8"),
    ],
)
def test_a_route_that_cannot_work_is_refused(origin, target, complaint):
    with pytest.raises(InputError, match=f"route #1: .*{re.escape(complaint)}"):
        Bench(route(origin, target))


@pytest.mark.parametrize(
    ("origin", "complaint"),
    [
        ('bus="can"', "or mask = 0 for every message"),
        ('bus="can", mask=0x700', "a mask needs an id"),
        ('bus="flexray", id=1, base_cycle=2, repetition=2', "less than repetition"),
    ],
)
def test_a_route_must_name_what_it_takes(origin, complaint):
    with pytest.raises(ValueError, match=complaint):
        Bench(route(origin, 'bus="other"'))


def chain(*hops):
    return [route(*hop.split(" > ")) for hop in hops]


@pytest.mark.parametrize(
    "hops",
    [
        ['bus="can", id=1 > bus="can"'],
        ['bus="can", mask=0 > bus="other"', 'bus="other", id=0x100, mask=0x700 > bus="can"'],
        ['bus="can", id=1 > bus="other", tunnel=9', 'bus="other", tunnel=9, mask=0 > bus="can"'],
        [
            'bus="can", id=1 > bus="flexray", id=40',
            'bus="flexray", id=40 > bus="most", id=7',
            'bus="most", source=0x100 > bus="can", id=1',
        ],
    ],
)
def test_loops_are_refused(hops):
    with pytest.raises(InputError, match=r"#1 to .*is a loop"):
        Bench(*chain(*hops))


def test_a_loop_through_two_names_for_one_wire_is_refused():
    with pytest.raises(InputError, match="is a loop"):
        Bench(*chain('bus="can", id=1 > bus="other"'), buses=BUSES.replace("can1", "can0"))
    with pytest.raises(InputError, match="is a loop"):
        Bench(*chain('bus="most25", id=1 > bus="most"'), buses=BUSES.replace("17232", "17223"))


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ('bus="other", id=5', 'bus="other", id=5', True),
        ('bus="other", id=5', 'bus="other", id=5, extended=true', False),
        ('bus="other", id=5', 'bus="other", id=0, mask=0x7F0', False),
        ('bus="other", id=2', 'bus="other", id=0, mask=0x7F0', True),
        ('bus="other", id=5', 'bus="other", tunnel=5', True),
        ('bus="other", tunnel=5', 'bus="other", tunnel=5', False),
        ('bus="other", tunnel=5', 'bus="other", tunnel=5, id=1', True),
        ('bus="flexray", id=5', 'bus="flexray", id=5, channel="B"', False),
        ('bus="flexray", id=5', 'bus="flexray", id=5, channel="AB"', True),
        (
            'bus="flexray", id=5, repetition=2',
            'bus="flexray", id=5, base_cycle=1, repetition=4',
            False,
        ),
        (
            'bus="flexray", id=5, repetition=2',
            'bus="flexray", id=5, base_cycle=2, repetition=4',
            True,
        ),
        ('bus="most", id=5', 'bus="most", id=5, form="telegrams"', True),
        ('bus="most", id=5', 'bus="most", id=5, form="telegrams", destination=0x101', False),
    ],
)
def test_two_routes_may_not_send_the_same_id(one, other, clash):
    routes = route('bus="can", id=1', one), route('bus="can", id=2', other)
    if clash:
        with pytest.raises(InputError, match="routes #1 and #2 clash"):
            Bench(*routes)
    else:
        assert len(Bench(*routes).route_counts()) == 2


def test_both_directions_with_their_own_ids_are_no_loop():
    hops = chain(
        'bus="can", id=0x100, mask=0x700 > bus="other"',
        'bus="other", id=0x200, mask=0x700 > bus="can"',
        'bus="can", mask=0 > bus="flexray", tunnel=5',
        'bus="flexray", tunnel=6, id=0x300, mask=0x700 > bus="can"',
    )
    assert len(Bench(*hops).route_counts()) == 4


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('peers = ["127.0.0.1:17231"]', "", "it has none"),
        ("127.0.0.1:17231", "localhost:17221", "its own peer"),
        ('channel = "127.0.0.1:17221"', 'channel = "udp://here"', "is no address"),
        ('channel = "can2"', 'channel = "can2"\npeers = ["127.0.0.1"]', '"peers" has no meaning'),
    ],
)
def test_a_bus_that_cannot_work_is_refused(old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        Bench(buses=BUSES.replace(old, new))
