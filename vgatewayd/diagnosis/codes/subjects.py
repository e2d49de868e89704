"""Which part, and which of its signals, a trouble code is about."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from vgatewayd import DATA
from vgatewayd.protocols.j1939 import Address
from vgatewayd.signals.dbc import built_in_messages
from vgatewayd.signals.signal import Signal

PartOf = Callable[[str], str | None]

# First code, last code, and the PIDs that measure what those codes are about (SAE J2012).
OBD_READINGS: tuple[tuple[str, str, tuple[int, ...]], ...] = (
    ("P0030", "P0032", (0x14, 0x24, 0x34)),  # oxygen sensor heaters
    ("P0036", "P0038", (0x15,)),
    ("P0050", "P0052", (0x18,)),
    ("P0056", "P0058", (0x19,)),
    ("P0070", "P0074", (0x46,)),
    ("P0087", "P0089", (0x23, 0x59, 0x22, 0x0A, 0x6D)),
    ("P0090", "P0094", (0x23, 0x59, 0x22, 0x0A, 0x6D)),
    ("P0100", "P0104", (0x10, 0x66)),
    ("P0105", "P0109", (0x0B,)),
    ("P0110", "P0114", (0x0F, 0x68)),
    ("P0115", "P0119", (0x05, 0x67)),
    ("P0120", "P0124", (0x11,)),
    ("P0125", "P0126", (0x05, 0x67)),
    ("P0128", "P0128", (0x05, 0x67)),
    ("P0130", "P0135", (0x14, 0x24, 0x34)),
    ("P0136", "P0141", (0x15,)),
    ("P0150", "P0155", (0x18,)),
    ("P0156", "P0159", (0x19,)),
    ("P0170", "P0172", (0x07, 0x06)),
    ("P0173", "P0175", (0x09, 0x08)),
    ("P0190", "P0194", (0x23, 0x59, 0x22, 0x6D)),
    ("P0195", "P0199", (0x5C,)),
    ("P0217", "P0217", (0x05, 0x67)),
    ("P0220", "P0224", (0x47,)),
    ("P0230", "P0233", (0x0A,)),
    ("P0298", "P0298", (0x5C,)),
    ("P0335", "P0339", (0x0C,)),
    ("P0400", "P0409", (0x2C, 0x2D)),
    ("P0460", "P0464", (0x2F,)),
    ("P0500", "P0503", (0x0D,)),
    ("P0560", "P0563", (0x42,)),
    ("P0620", "P0623", (0x42,)),
    ("P0625", "P0626", (0x42,)),
    ("P2120", "P2129", (0x49, 0x4A)),
    ("P2138", "P2138", (0x49, 0x4A)),
    ("P2226", "P2230", (0x33,)),
)

# The part that an ECU stands for, by its J1939 source address or the last byte of its OBD-II ID.
J1939_SOURCES = {0x00: "engine", 0x03: "transmission", 0x0B: "brakes", 0x0F: "brakes"}
OBD_SOURCES = dict.fromkeys([0xE9, *range(0x18, 0x20)], "transmission")


class CodeSubject(NamedTuple):
    part: str | None = None
    signals: tuple[str, ...] = ()


class Subjects:
    """Parts have their standard names, except where a model has put the signals elsewhere.

    Only the signals known at the start count, so that no verdict depends on what was heard first.
    """

    def __init__(self, signals: Sequence[Signal], part_of: PartOf) -> None:
        self._signals = list(signals)
        self._part_of = part_of

    def of_obd(self, code: str, bus: int) -> CodeSubject:
        if (part := part_of_code(code)) is None:
            return CodeSubject()
        pids = next((pids for first, last, pids in OBD_READINGS if first <= code <= last), ())
        return self._subject(part, [s for s in self._signals if s.pid in pids], bus)

    def of_j1939(self, spn: int, bus: int) -> CodeSubject:
        if spn not in _parameters():
            return CodeSubject()
        part, *place = _parameters()[spn]
        return self._subject(part, [s for s in self._signals if [s.pgn, s.start_bit] == place], bus)

    def _subject(self, part: str, signals: list[Signal], bus: int) -> CodeSubject:
        names = tuple(signal.name for signal in signals if signal.bus == bus and signal.is_sensor)
        return CodeSubject(next(filter(None, map(self._part_of, names)), part), names)


@cache
def part_of_code(code: str) -> str | None:
    """None for a maker's own OBD-II code."""
    return next((part for first, last, part in code_ranges() if first <= code <= last), None)


@cache
def code_ranges() -> list[tuple[str, str, str]]:
    """The first code, the last code and the part of each range of generic codes."""
    table = tomllib.loads((DATA / "trouble_codes.toml").read_text())
    return [(span[:5], span[-5:], part) for part, text in table.items() for span in text.split()]


@cache
def _parameters() -> dict[int, tuple[str, int, int]]:
    """The part, PGN and start bit of each SPN in the built-in database."""
    return {
        int(attributes["SPN"].value): (
            str(attributes["Part"].value),
            Address.of(message.frame_id).pgn,
            signal.start,
        )
        for message in built_in_messages("j1939")
        for signal in message.signals
        if signal.dbc and "Part" in (attributes := signal.dbc.attributes)
    }
