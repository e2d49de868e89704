import pytest

from tests.support.onboard import Bench, frames_of
from vgatewayd.core.frames import NO_FRAMES

ENGINE_SPEED = "0CF00400#F07D7D4814FFFFFF"
TEMPERATURES = "18FEEE00#6F3F392BFFFFFFFF"
STRONGER_NAME, WEAKER_NAME = "0100000000000000", "FFFFFFFFFFFFFFFF"


@pytest.fixture
def truck():
    bench = Bench('probe = [{bus = "car", node = "00", method = "j1939"}]')
    bench.broadcast = frames_of(ENGINE_SPEED)
    bench.answer = lambda sent: (
        frames_of(TEMPERATURES) if sent["id"] >> 8 == 0x18EA00 else NO_FRAMES
    )
    assert bench.run(2) == []
    return bench


def ids(sent):
    return [text.partition("#")[0] for _, text in sent]


def test_an_address_is_claimed_before_the_first_request(truck):
    truck.doubt("ET1.CoolantTemp")
    (claimed_at, claim), (asked_at, request) = truck.run(2)
    assert claim.startswith("18EEFFFB#")
    assert request == "18EA00FB#EEFE00"
    assert asked_at - claimed_at >= 0.25
    assert truck.states("loopback") == [("00", "answered")]


def test_a_refusal_is_an_answer(truck):
    truck.answer = lambda _: frames_of("18E8FF00#01FFFFFFFBEEFE00")
    truck.doubt("ET1.CoolantTemp")
    truck.run(2)
    assert truck.states("loopback") == [("00", "answered")]


def test_an_address_heard_in_use_is_left_alone(truck):
    truck.deliver(frames_of("18FF00FB#00", "18FF0080#00"))
    truck.run(1)
    truck.doubt("ET1.CoolantTemp")
    assert ids(truck.run(2)) == ["18EEFF81", "18EA0081"]


@pytest.mark.parametrize(("rival", "address"), [(STRONGER_NAME, "80"), (WEAKER_NAME, "FB")])
def test_a_contest_goes_to_the_lower_name(truck, rival, address):
    truck.doubt("ET1.CoolantTemp")
    truck.deliver(frames_of(f"18EEFFFB#{rival}"), 0.1)
    assert ids(truck.run(2)) == ["18EEFFFB", f"18EEFF{address}", f"18EA00{address}"]


def test_the_claim_is_repeated_on_request(truck):
    truck.doubt("ET1.CoolantTemp")
    (_, claim), _ = truck.run(2)
    truck.deliver(frames_of("18EAFFF9#00EE00", "18EA03F9#00EE00", "18EAFFF9#EEFE00"))
    assert [text for _, text in truck.run(1)] == [claim]


def test_with_no_address_left_it_says_so_and_asks_nothing(truck):
    truck.deliver(frames_of(*(f"18FF00{address:02X}#00" for address in range(128, 252))))
    truck.run(1)
    truck.doubt("ET1.CoolantTemp")
    assert ids(truck.run(10)) == ["18EEFFFE"]
