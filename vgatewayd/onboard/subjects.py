"""Which part, and which of its signals, a trouble code is about."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from vgatewayd.protocols.j1939 import Address
from vgatewayd.signals.dbc import built_in_messages
from vgatewayd.signals.signal import Signal

PartOf = Callable[[str], str | None]

# First code, last code, part, and the PIDs that measure it (SAE J2012). The first match holds.
OBD_SUBJECTS: tuple[tuple[str, str, str, tuple[int, ...]], ...] = (
    ("P0030", "P0064", "exhaust", (0x14, 0x15, 0x24, 0x34)),  # oxygen sensor heaters
    ("P0070", "P0074", "ambient", (0x46,)),
    ("P0087", "P0094", "fuel", (0x23, 0x59, 0x22, 0x0A)),
    ("P0100", "P0104", "intake", (0x10,)),
    ("P0105", "P0109", "intake", (0x0B,)),
    ("P0110", "P0114", "intake", (0x0F,)),
    ("P0115", "P0119", "cooling", (0x05,)),
    ("P0120", "P0124", "intake", (0x11,)),
    ("P0125", "P0126", "cooling", (0x05,)),
    ("P0128", "P0128", "cooling", (0x05,)),
    ("P0130", "P0135", "exhaust", (0x14, 0x24, 0x34)),
    ("P0136", "P0141", "exhaust", (0x15,)),
    ("P0142", "P0167", "exhaust", ()),
    ("P0170", "P0172", "fuel", (0x07, 0x06)),
    ("P0173", "P0175", "fuel", (0x09, 0x08)),
    ("P0190", "P0194", "fuel", (0x23, 0x59, 0x22)),
    ("P0195", "P0199", "lubrication", (0x5C,)),
    ("P0200", "P0212", "fuel", ()),  # injectors
    ("P0217", "P0217", "cooling", (0x05,)),
    ("P0230", "P0233", "fuel", (0x0A,)),
    ("P0234", "P0250", "intake", (0x0B,)),  # boost
    ("P0298", "P0298", "lubrication", (0x5C,)),
    ("P0299", "P0299", "intake", (0x0B,)),
    ("P0335", "P0339", "engine", (0x0C,)),
    ("P0400", "P0409", "exhaust", (0x2C, 0x2D)),
    ("P0410", "P0439", "exhaust", ()),  # secondary air, catalyst
    ("P0440", "P0459", "fuel", ()),  # vapour recovery
    ("P0460", "P0464", "fuel", (0x2F,)),
    ("P0480", "P0485", "cooling", ()),  # fans
    ("P0500", "P0503", "transmission", (0x0D,)),
    ("P0520", "P0524", "lubrication", ()),
    ("P0560", "P0563", "battery", (0x42,)),
    ("P0620", "P0626", "battery", (0x42,)),
    ("P0700", "P09FF", "transmission", ()),
    ("P0000", "P06FF", "engine", ()),
    ("P2122", "P2128", "pedal", (0x49, 0x4A)),
    ("P2138", "P2138", "pedal", (0x49, 0x4A)),
    ("P2226", "P2230", "ambient", (0x33,)),
)

# The part that a J1939 source address stands for.
J1939_SOURCES = {0x00: "engine", 0x03: "transmission", 0x0B: "brakes", 0x0F: "brakes"}


class Subject(NamedTuple):
    part: str | None = None
    signals: tuple[str, ...] = ()


class Subjects:
    """Parts have their standard names, except where a model has put the signals elsewhere.

    Only the signals known at the start count, so that no verdict depends on what was heard first.
    """

    def __init__(self, signals: Sequence[Signal], part_of: PartOf) -> None:
        self._signals = list(signals)
        self._part_of = part_of

    def of_obd(self, code: str, bus: int) -> Subject:
        for first, last, part, pids in OBD_SUBJECTS:
            if first <= code <= last:
                return self._subject(part, [s for s in self._signals if s.pid in pids], bus)
        return Subject()

    def of_j1939(self, spn: int, bus: int) -> Subject:
        if spn not in _parameters():
            return Subject()
        part, *place = _parameters()[spn]
        return self._subject(part, [s for s in self._signals if [s.pgn, s.start_bit] == place], bus)

    def _subject(self, part: str, signals: list[Signal], bus: int) -> Subject:
        names = tuple(signal.name for signal in signals if signal.bus == bus and signal.is_sensor)
        return Subject(next(filter(None, map(self._part_of, names)), part), names)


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
