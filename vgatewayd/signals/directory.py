"""Which message of which DBC a frame is, and what it is called.

A frame is looked up by its ID; failing that, by its J1939 parameter group and source; failing
that, by the group alone, as a further source of it. The built-in DBCs fill in what the user's
leave open. No name depends on what arrives, or when.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cantools.database import Message

from vgatewayd.core.kernel import helper_kernel
from vgatewayd.signals.pids import completed

OBD_ANSWERS = [(0x7E8 + ecu, False) for ecu in range(8)]
OBD_ANSWERS += [(0x18DAF100 + ecu, True) for ecu in range(256)]
_NO_ADDRESS = 0xFE  # A DBC uses this address for any J1939 source. It is read as the engine, 0.


@helper_kernel
def id_key(bus: int, can_id: int, extended: bool) -> int:
    return bus << 34 | extended << 32 | can_id


@helper_kernel
def group_of(can_id: int) -> int:
    """The parameter group number. Below format 240, the ID's next byte is a destination."""
    group = can_id >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= 240 else group & 0x3FF00


@helper_kernel
def source_key(bus: int, group: int, address: int) -> int:
    return bus << 34 | 2 << 32 | group << 8 | address


@helper_kernel
def group_key(bus: int, group: int) -> int:
    return bus << 34 | 3 << 32 | group


@dataclass(frozen=True)
class Entry:
    """A DBC's message as one source sends it on one bus."""

    name: str
    bus: int
    message: Message
    frame_id: int
    pgn: int | None = None
    address: int | None = None  # of a J1939 or OBD-II source
    built_in: bool = False

    @property
    def is_obd(self) -> bool:
        return self.address is not None and self.pgn is None

    def from_source(self, address: int) -> "Entry":
        name = f"{self.name.partition('@')[0]}@{address:02X}"
        return replace(self, name=name, address=address, frame_id=self.frame_id & ~0xFF | address)


@dataclass(frozen=True)
class BusMessages:
    name: str
    given: Sequence[Message]
    obd: Message | None = None  # built in
    j1939: Sequence[Message] = ()  # built in


class Directory:
    def __init__(self, buses: Sequence[BusMessages]) -> None:
        self.bus_names = [bus.name for bus in buses]
        self.entries: dict[int, Entry] = {}
        uses = Counter(name for bus in buses for name in {message.name for message in bus.given})
        for index, bus in enumerate(buses):
            for message in bus.given:
                name = f"{bus.name}:{message.name}" if uses[message.name] > 1 else message.name
                is_obd = (message.frame_id, message.is_extended_frame) in OBD_ANSWERS
                whole = completed(message, bus.obd) if is_obd and bus.obd else message
                self._add(Entry(name, index, whole, message.frame_id))
        for index, bus in enumerate(buses):
            self._add_built_in(index, bus)
        self._by_name = {entry.name: entry for entry in self.entries.values()}

    def named(self, name: str) -> Entry:
        """The entry of a message's name. KeyError if there is none."""
        if name in self._by_name:
            return self._by_name[name]
        stem, _, _ = name.rpartition("@")
        for entry in self._by_name.values():
            if entry.pgn is not None and entry.name.partition("@")[0] == stem:
                for source in map(entry.from_source, range(256)):
                    if source.name == name and source.address != entry.address:
                        return source
        raise KeyError(name)

    def _add(self, entry: Entry) -> None:
        message, bus = entry.message, entry.bus
        extended, address = message.is_extended_frame, message.frame_id & 0xFF
        if (message.frame_id, extended) in OBD_ANSWERS:
            entry = replace(entry, address=address)
        elif message.protocol == "j1939" and extended:
            group = group_of(message.frame_id)
            address = 0 if address >= _NO_ADDRESS else address
            entry = replace(entry, pgn=group, address=address)
            self.entries.setdefault(group_key(bus, group), entry)
            self.entries.setdefault(source_key(bus, group, address), entry)
            if message.frame_id & 0xFF >= _NO_ADDRESS:
                return
        self.entries.setdefault(id_key(bus, message.frame_id, extended), entry)

    def _add_built_in(self, index: int, bus: BusMessages) -> None:
        """The first bus to use a built-in message has its plain name."""
        elsewhere = {e.name.partition("@")[0] for e in self.entries.values() if e.bus != index}
        here = {entry.name for entry in self.entries.values() if entry.bus == index}

        def entry_for(message: Message) -> Entry:
            name = f"{bus.name}:{message.name}" if message.name in elsewhere else message.name
            name += f"@{message.frame_id & 0xFF:02X}" if name in here else ""
            return Entry(name, index, message, message.frame_id, built_in=True)

        covered = {entry.pgn for entry in self.entries.values() if entry.bus == index}
        for message in bus.j1939:
            if group_of(message.frame_id) not in covered:
                self._add(entry_for(message))
        if bus.obd:
            first = replace(entry_for(bus.obd), address=bus.obd.frame_id & 0xFF)
            for can_id, extended in OBD_ANSWERS:
                other = replace(first.from_source(can_id & 0xFF), frame_id=can_id)
                entry = first if can_id == first.frame_id else other
                self.entries.setdefault(id_key(index, can_id, extended), entry)
