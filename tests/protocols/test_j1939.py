from collections import Counter

import cantools
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.onboard import frames_of
from vgatewayd import DATA
from vgatewayd.protocols import j1939
from vgatewayd.protocols.j1939 import Address, Dtc
from vgatewayd.protocols.j1939_transport import MAX_OPEN, Group, TransportReader

BROADCAST = ("1CECFF00#200a0002ffcafe00", "1CEBFF00#0104ff6e00000100", "1CEBFF00#02f0ff05ffffffff")
REPORT = bytes.fromhex("04ff 6e000001 00f0ff05")
REQUEST_TO_SEND, CLEAR_TO_SEND = "1CECF900#100a0002ffcafe00", "1CEC00F9#110201ffffcafe00"
FIRST, SECOND = (line.replace("FF00#", "F900#") for line in BROADCAST[1:])


def groups(frames, drops=None):
    return list(
        filter(None, map(TransportReader(Counter() if drops is None else drops).add, frames))
    )


def test_known_ids():
    assert Address.of(0x0CF00400) == Address(61444, 0, priority=3)
    assert Address.of(0x18EA00F9) == Address(59904, 0xF9, destination=0)
    assert Address.of(0x19EF1020) == Address(126720, 0x20, destination=0x10)


@given(st.integers(0, 0x1FFF_FFFF))
def test_an_id_survives_being_taken_apart(can_id):
    assert Address.of(can_id).can_id == can_id


def test_faults_and_lamps():
    assert j1939.faults(REPORT) == [Dtc(110, 0, 1), Dtc(520192, 31, 5)]
    assert j1939.lit_lamps(REPORT) == ("amber",)
    for healthy, lamps in (("03ff00000000ffff", ()), ("ffffffffffffffff", None)):
        assert j1939.faults(bytes.fromhex(healthy)) == []
        assert j1939.lit_lamps(bytes.fromhex(healthy)) == lamps


def test_a_broadcast_is_joined():
    assert groups(frames_of(*BROADCAST)) == [Group(Address(65226, 0), REPORT)]


def test_a_connection_is_overheard_beside_a_broadcast_with_a_packet_sent_again():
    lines = REQUEST_TO_SEND, BROADCAST[0], CLEAR_TO_SEND, SECOND, *BROADCAST[1:], SECOND, FIRST
    found = groups(frames_of(*lines))
    assert found == [Group(Address(65226, 0, to), REPORT) for to in (0xFF, 0xF9)]


def test_a_receiver_can_hold_a_connection_open():
    lines = REQUEST_TO_SEND, CLEAR_TO_SEND, CLEAR_TO_SEND, FIRST, SECOND
    assert len(groups(frames_of(*lines, gap_s=1))) == 1


@pytest.mark.parametrize(
    ("lines", "gap_s"),
    [
        (BROADCAST, 0.8),
        ((BROADCAST[0], BROADCAST[2], BROADCAST[1]), 0.05),
        ((*BROADCAST[:2], "1CEBFF00#02f0"), 0.05),
        ((REQUEST_TO_SEND, FIRST, "1CEC00F9#ff03ffffffcafe00", SECOND), 0.05),
    ],
    ids=["late", "gap", "short", "aborted"],
)
def test_a_broken_transfer_is_counted_and_gives_nothing(lines, gap_s):
    drops = Counter()
    assert groups(frames_of(*lines, gap_s=gap_s), drops) == []
    assert drops == {"broken_j1939_transfer": 1}


def test_open_transfers_are_bounded():
    drops = Counter()
    groups(frames_of(*(f"1CEC{n:04X}#100a0002ffcafe00" for n in range(MAX_OPEN + 9))), drops)
    assert drops == {"broken_j1939_transfer": 9}


def test_every_measurement_has_an_spn_of_its_own_and_a_part():
    messages = cantools.database.load_file(DATA / "dbc/j1939.dbc").messages
    signals = [signal for message in messages for signal in message.signals]
    assert len({signal.spn for signal in signals}) == len(signals)
    assert all(signal.choices or signal.dbc.attributes["Part"].value for signal in signals)
