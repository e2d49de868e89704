"""How much of a bus's traffic a database explains.

Makers reuse the same 2,048 IDs, so a large database of another make knows a good many by chance.
What gives it away is that its lengths are wrong and its signals miss the bits that change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from cantools.database.can import Message

from vgatewayd.setup.traffic import Heard, Traffic
from vgatewayd.signals.dbc.layout import occupied_bits
from vgatewayd.signals.directory import BusMessages, Directory, Entry, group_key, group_of, id_key

MOST_MISFITS = 0.25  # This share of the known IDs may have another length.
ENOUGH = 0.4
FEWEST_BEYOND_CHANCE = 5


@dataclass(frozen=True)
class Coverage:
    heard: int  # IDs
    known: int
    misfits: int  # known, with another length
    frames: float  # the share that have a known ID
    bits: float  # the share of the changing bits that lie in a signal of a fitting message
    used: float  # the share of the database's messages that were heard

    @property
    def score(self) -> float:
        return ((self.known - self.misfits) / max(self.heard, 1) + self.bits) / 2

    @property
    def has_wrong_lengths(self) -> bool:
        return self.misfits > MOST_MISFITS * self.known

    @property
    def is_convincing(self) -> bool:
        """It explains much of the bus, or too many of its messages are heard for chance."""
        is_heard = self.used == 1 or (self.used >= ENOUGH and self.known >= FEWEST_BEYOND_CHANCE)
        return (self.score >= ENOUGH or is_heard) and not self.has_wrong_lengths

    def __str__(self) -> str:
        misfits = f", {self.misfits} with another length" if self.misfits else ""
        return f"{self.known} of {self.heard} IDs{misfits}; {self.frames:.0%} of the frames"


def matches(traffic: Traffic, directory: Directory, bus: int = 0) -> Iterator[tuple[Heard, Entry]]:
    for (can_id, extended), heard in traffic.ids.items():
        entry = directory.entries.get(id_key(bus, can_id, extended))
        if extended and not entry:
            entry = directory.entries.get(group_key(bus, group_of(can_id)))
        # Makers' databases list the OBD-II answers too, as eight bytes that explain nothing.
        if entry and (entry.message.is_multiplexed() or not entry.is_obd):
            yield heard, entry


def coverage(traffic: Traffic, directory: Directory, bus: int = 0) -> Coverage:
    known = list(matches(traffic, directory, bus))
    # OBD-II answers may be unpadded, and long J1939 messages come in pieces.
    fitting = [
        (heard, entry.message)
        for heard, entry in known
        if heard.length == entry.message.length or entry.address is not None
    ]
    changing = sum(heard.changing.bit_count() for heard in traffic.ids.values())
    explained = sum((heard.changing & _signal_bits(m)).bit_count() for heard, m in fitting)
    defined = {entry.name for entry in directory.entries.values() if entry.bus == bus}
    return Coverage(
        heard=len(traffic.ids),
        known=len(known),
        misfits=len(known) - len(fitting),
        frames=sum(heard.count for heard, _ in known) / max(traffic.frames, 1),
        bits=explained / max(changing, 1),
        used=len({entry.name for _, entry in known}) / max(len(defined), 1),
    )


def coverage_by(traffic: Traffic, messages: Sequence[Message]) -> Coverage:
    return coverage(traffic, Directory([BusMessages("", messages)]))


def _signal_bits(message: Message) -> int:
    return reduce(or_, (occupied_bits(signal, message.length) for signal in message.signals), 0)
