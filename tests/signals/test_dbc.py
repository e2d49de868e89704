import re
from operator import attrgetter

import cantools
import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from vgatewayd.core.errors import InputError
from vgatewayd.signals import dbc
from vgatewayd.signals.dbc import load_messages, read_database
from vgatewayd.signals.dbc.mending import mend
from vgatewayd.signals.dbc.notes import Notes

CLEAN = """VERSION ""

NS_ :
    CM_
    VAL_

BS_:

BU_: Ecu

BO_ 256 Engine: 8 Ecu
 SG_ Coolant : 0|8@1+ (0.5,-40) [-40|87.5] "°C" Vector__XXX
 SG_ Speed : 15|16@0+ (1,0) [0|0] "rpm" Vector__XXX

BO_ 512 Gearbox: 2 Ecu
 SG_ Gear : 0|4@1+ (1,0) [0|0] "" Vector__XXX

CM_ SG_ 256 Coolant "At the thermostat";
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;
BA_ "GenMsgCycleTime" BO_ 256 20;
VAL_ 512 Gear 0 "Park" 15 "SNA" ;
"""
ORPHAN = 'VAL_ 999 Gone 0 "x";\n'  # makes cantools refuse a file, so that all of it is rewritten


MESSAGE_FACTS = attrgetter(
    *["frame_id", "is_extended_frame", "name", "length", "cycle_time", "senders", "comment"]
)
SIGNAL_FACTS = attrgetter(
    *["name", "start", "length", "byte_order", "is_signed", "is_float", "scale", "offset", "unit"],
    *["minimum", "maximum", "choices", "comment", "spn", "raw_initial", "is_multiplexer"],
    *["multiplexer_signal", "multiplexer_ids"],
)


def facts(messages):
    return [
        (MESSAGE_FACTS(message), list(map(SIGNAL_FACTS, message.signals))) for message in messages
    ]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="van.dbc"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_database(tmp_path / name)

    return read


EXPECTED = facts(cantools.database.load_string(CLEAN, "dbc").messages)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_units_survive_as_files_are_saved(read, encoding, line_end):
    messages, summary = read(CLEAN.replace("\n", line_end), encoding)
    assert (facts(messages), summary) == (EXPECTED, "")


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ('thermostat";', 'thermostat"', "missing semicolon (line 18)"),
        ('"SNA" ;', '"SNA"', "missing semicolon (line 21)"),
        ('"SNA" ;', '"SNA" 7 ;', "malformed value table (line 21)"),
        ("BA_DEF_ BO_", ORPHAN + "BA_DEF_ BO_", "orphan value table (line 19)"),
        ("BA_DEF_ BO_", "SIG_VALTYPE_ 256 Gone : 1;\nBA_DEF_ BO_", "orphan float type"),
        ("BA_DEF_ BO_", 'CM_ SG_ 256 "no end\nBA_DEF_ BO_', "malformed comment (line 19)"),
        ("BA_DEF_ BO_", 'CM_ "a "quoted" word";\nBA_DEF_ BO_', "quotes in a comment"),
        ('BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;', "", "undefined attribute"),
        ("BO_ 512", "<<<<<<< HEAD\nBO_ 512", "stray text (line 15)"),
        ("BO_ 512", ' SG_ Oil : 8|8@1+ (0,5,0) [0|0] "" X\nBO_ 512', "unreadable signal (line 15)"),
        ("BO_ 512", ' SG_ Oil : 8|0@1+ (1,0) [0|0] "" X\nBO_ 512', "empty or oversized signal"),
        ("BO_ 512", ' SG_ Oil : 8|999999999@1+ (1,0) [0|0] "" X\nBO_ 512', "oversized signal"),
        ("BO_ 512", ' SG_ Oil : 600|8@1+ (1,0) [0|0] "" X\nBO_ 512', "signal (Engine.Oil)"),
        ("BO_ 512", 'B0_ 3 M: 8 X\n SG_ A : 0|8@1+ (1,0) [0|0] "" X\nBO_ 512', "without a message"),
        ("BO_ 512", "BO_ 512 Old: 1 Ecu\nBO_ 0x200", "message whose ID is used again (Old)"),
        ("(0.5,-40)", "( .5 , -40 )", ""),
        ('"rpm" Vector__XXX', '"rpm"', ""),
        (" SG_ Speed", "\xa0SG_\xa0Speed", ""),
    ],
)
def test_a_defect_costs_nothing_else(read, old, new, note):
    messages, summary = read(CLEAN.replace(old, new))
    assert facts(messages) == EXPECTED
    assert note in summary
    assert bool(note) == bool(summary)


def test_a_long_id_without_its_flag_keeps_its_value_table(read):
    (_, gearbox), summary = read(CLEAN.replace("512", str(0x10630000)))
    assert (gearbox.frame_id, gearbox.is_extended_frame) == (0x10630000, True)
    assert gearbox.signals[0].choices[15] == "SNA"
    assert summary == "mended: 29-bit ID without its flag (line 15)"


@pytest.mark.parametrize("name", ["2nd_gear", "Öl", "Gear-Lever", "VERSION"])
def test_an_irregular_name_stays_as_written(read, name):
    (_, gearbox), _ = read(CLEAN.replace("Gearbox", name).replace("Gear ", f"{name} "))
    assert gearbox.name == name
    assert gearbox.decode(b"\x0f\0") == {name: "SNA"}


def test_repeated_names_are_told_apart(read):
    (engine, gearbox), _ = read(CLEAN.replace("Gearbox", "Engine").replace("Speed", "Coolant"))
    assert (engine.name, gearbox.name) == ("Engine", "Engine_200")
    assert engine.decode(b"\x64\x01\x02" + bytes(5)) == {"Coolant_2": 10, "Coolant": 258}


def test_overlapping_signals_are_kept_and_a_short_message_grows(read):
    (engine, gearbox), summary = read(CLEAN.replace("15|16", "7|16").replace("0|4@", "20|4@"))
    assert (len(engine.signals), gearbox.length) == (2, 3)
    assert summary == (
        "mended: signal past its message's end (Gearbox.Gear);"
        " kept: overlapping signal (Engine.Speed)"
    )


def test_a_multiplexer_marked_in_lower_case_selects(read):
    (engine, _), _ = read(
        CLEAN.replace("Coolant :", "Coolant m :").replace("Speed :", "Speed m3 :")
    )
    speed = engine.get_signal_by_name("Speed")
    assert (speed.multiplexer_signal, speed.multiplexer_ids) == ("Coolant", [3])


def test_a_multiplexer_with_a_long_name_still_selects(read):
    text = CLEAN.replace("Coolant :", "Coolant M :").replace("Speed :", "Speed m3 :")
    text += 'BA_DEF_ SG_ "SystemSignalLongSymbol" STRING;\n'
    (engine, _), _ = read(text + 'BA_ "SystemSignalLongSymbol" SG_ 256 Coolant "CoolantPage";\n')
    assert engine.decode(b"\3\1\2" + bytes(5), scaling=False) == {"CoolantPage": 3, "Speed": 258}


def test_an_attribute_that_breaks_the_parser_costs_only_attributes(read):
    messages, summary = read(CLEAN + 'BA_DEF_ "Baudrate" STRING;\nBA_ "Baudrate" "fast";\n')
    assert [len(message.signals) for message in messages] == [2, 1]
    assert summary.startswith("left out: attributes")


def test_one_warning_sums_up(tmp_path):
    (tmp_path / "van.dbc").write_text(CLEAN.replace(";", "") + ORPHAN * 3)
    with capture_logs() as logs:
        load_messages(tmp_path / "van.dbc")
    assert [log["event"] for log in logs] == [
        f"{tmp_path}/van.dbc: mended: missing semicolon (line 19 and 3 more);"
        " left out: orphan value table (line 22 and 2 more)"
    ]


@pytest.mark.parametrize(
    ("ids", "more", "protocols"),
    [
        ((0x8CF004FE, 0x98FEEEFE), "", ["j1939", "j1939"]),
        ((0x8CF004FE, 0x200), "", ["j1939", None]),
        ((0x8CF004FE, 0x98DAF110), "", ["j1939", None]),  # OBD-II
        ((0x97F00015, 0x97F00077), "", [None, None]),  # the extended data page
        ((0x98FF50E5, 0x9806E5F4), "", [None, None]),
        ((0x98FF50E5, 0x9806E5F4), 'BA_ "ProtocolType" "J1939";', ["j1939", "j1939"]),
    ],
)
def test_j1939_is_recognised(read, ids, more, protocols):
    text = CLEAN.replace(" 256 ", f" {ids[0]} ").replace(" 512 ", f" {ids[1]} ")
    assert [message.protocol for message in read(text + more)[0]] == protocols


@pytest.mark.parametrize("form", ["kcd", "sym"])
def test_other_formats_are_known_by_content(read, form):
    text = getattr(cantools.database.load_string(CLEAN, "dbc"), f"as_{form}_string")()
    (engine, _), _ = read(text, name="database")
    assert engine.decode(b"\x64\x01\x02" + bytes(5)) == {"Coolant": 10, "Speed": 258}


def test_arxml_is_read(read):
    (message,), _ = read("""<?xml version="1.0" encoding="UTF-8"?>
<AUTOSAR xmlns="http://autosar.org/schema/r4.0"><AR-PACKAGES><AR-PACKAGE><SHORT-NAME>P</SHORT-NAME>
<ELEMENTS><CAN-CLUSTER><SHORT-NAME>C</SHORT-NAME><CAN-CLUSTER-VARIANTS><CAN-CLUSTER-CONDITIONAL>
<PHYSICAL-CHANNELS><CAN-PHYSICAL-CHANNEL><SHORT-NAME>H</SHORT-NAME><FRAME-TRIGGERINGS>
<CAN-FRAME-TRIGGERING><SHORT-NAME>T</SHORT-NAME><FRAME-REF DEST="CAN-FRAME">/P/Engine</FRAME-REF>
<IDENTIFIER>256</IDENTIFIER></CAN-FRAME-TRIGGERING></FRAME-TRIGGERINGS></CAN-PHYSICAL-CHANNEL>
</PHYSICAL-CHANNELS></CAN-CLUSTER-CONDITIONAL></CAN-CLUSTER-VARIANTS></CAN-CLUSTER>
<CAN-FRAME><SHORT-NAME>Engine</SHORT-NAME><FRAME-LENGTH>8</FRAME-LENGTH></CAN-FRAME>
</ELEMENTS></AR-PACKAGE></AR-PACKAGES></AUTOSAR>""")
    assert (message.name, message.frame_id) == ("Engine", 256)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is no CAN database"),
        ("(1.0) can0 123#00\n", "is no CAN database"),
        ("<!DOCTYPE html><td>BO_ 1 A: 8 B</td>", "is no CAN database"),
        ("BO_ 12 what\n", "has no message that can be read; left out: unreadable message (line 1)"),
        ("<NetworkDefinition><Bus>", "is not valid KCD"),
        (CLEAN + "SG_MUL_VAL_ 256 Speed Coolant 0-4294967295;", "line 22: the multiplexer ranges"),
    ],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"van.dbc: {re.escape(cause)}"):
        read(text)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_messages(tmp_path / "van.dbc")
    with (tmp_path / "van.dbc").open("wb") as file:
        file.truncate(dbc.MAX_MEGABYTES * 2**20 + 1)
    with pytest.raises(InputError, match="over the limit of 32 MB"):
        load_messages(tmp_path / "van.dbc")


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(' \n";:\\0aM|-.é', max_size=4))
def test_any_slip_of_the_hand_is_mended_into_something_that_parses(at, cut, typed):
    text = CLEAN[:at] + typed + CLEAN[at + cut :]
    assert cantools.database.load_string(mend(text, Notes()), "dbc", strict=False).messages


def test_mending_changes_nothing_that_cantools_accepts(data, read):
    compared = 0
    for path in sorted(data.glob("format-tests/cantools-dbc/*.dbc")):
        text = path.read_text("cp1252")
        if not path.name.startswith(("issue_199", "bad_")) and re.search(
            r"(?m)^BO_ \d+ (?!VECTOR_)", text
        ):
            expected = facts(cantools.database.load_string(text, "dbc", strict=False).messages)
            assert facts(read(text)[0]) == expected, path.name
            assert facts(read(f"{text}\n{ORPHAN}")[0]) == expected, path.name
            compared += 1
    assert compared > 70


@pytest.mark.slow
def test_every_message_and_signal_of_opendbc_loads(data):
    paths = sorted(data.glob("opendbc/*.dbc"))
    assert len(paths) == 57
    for path in paths:
        blocks = re.split(r"(?m)^ *BO_ (?=\d)", path.read_text("latin-1"))[1:]
        blocks = [block for block in blocks if "VECTOR__INDEPENDENT" not in block[:50]]
        expected = [len(re.findall(r"(?m)^\s*SG_ .*@", block)) for block in blocks]
        assert [len(message.signals) for message in read_database(path)[0]] == expected, path.name
