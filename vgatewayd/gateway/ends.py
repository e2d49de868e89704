"""Resolves the two ends of a route on their buses. A ValueError says why one is invalid."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cantools.database import Message

from vgatewayd.config.bus import Bus
from vgatewayd.config.route import Route, RouteOrigin, Target
from vgatewayd.core.frames import MAX_EXTENDED_ID, MAX_STANDARD_ID
from vgatewayd.gateway.can_frames import FIRST_BROADCAST_FORMAT, GLOBAL_ADDRESS
from vgatewayd.gateway.patterns import ANY, Pattern, fixed
from vgatewayd.gateway.tables import CYCLE_BIT, OPERATION_BIT, PACKET_BIT, SOURCE_BIT, WIDE_BIT
from vgatewayd.protocols.most import BROADCAST, MAX_FUNCTION
from vgatewayd.protocols.record import STATUS

Dbcs = Sequence[Sequence[Message]]

ID_AND_WIDTH = 2 * MAX_EXTENDED_ID + 1
_HIGH_BITS = MAX_EXTENDED_ID ^ MAX_STANDARD_ID
_NO_SOURCE = 0xFE  # in a J1939 DBC: sent by anyone
_KEYS_OF = {
    "CAN": {"extended", "fd", "source", "destination", "keep_addresses"},
    "FlexRay": {"base_cycle", "repetition", "channel", "form"},
    "MOST": {"operation", "form", "source", "destination", "keep_addresses"},
}
_FORMS_OF = {"CAN": (), "FlexRay": ("checked",), "MOST": ("telegrams", "packet")}


def kind_of(bus: Bus) -> str:
    return {"flexray": "FlexRay", "most": "MOST"}.get(bus.interface, "CAN")


def named(what: str, name: str, things: Sequence[Any], owner: str) -> Any:
    for thing in things:
        if thing.name == name:
            return thing
    close = difflib.get_close_matches(name, [thing.name for thing in things], n=1)
    mend = f'; did you mean "{close[0]}"?' if close else ""
    raise ValueError(f'{owner} has no {what} "{name}"{mend}')


@dataclass
class Side:
    """One end of a route."""

    end: RouteOrigin | Target
    index: int
    bus: Bus
    message: Message | None
    id: int | None
    base_cycle: int
    repetition: int
    ids: Pattern = ANY  # of its messages, with their width
    addresses: Pattern = ANY

    @property
    def kind(self) -> str:
        return kind_of(self.bus)

    @property
    def is_tunnel(self) -> bool:
        return self.end.tunnel is not None

    @property
    def is_plain_can(self) -> bool:
        return self.bus.is_can and not self.is_tunnel

    @property
    def is_packet(self) -> bool:
        return self.end.form == "packet"

    @property
    def frames(self) -> Pattern:
        """The keys of its frames on the bus."""
        ids, operation = self.ids, self.end.operation
        if (tunnel := self.end.tunnel) is not None:
            ids = fixed(tunnel | (tunnel > MAX_STANDARD_ID) << WIDE_BIT, ID_AND_WIDTH)
            operation = STATUS
        if self.is_packet:
            return fixed(1, 1, PACKET_BIT)
        if self.kind == "MOST":
            ids = ids.within(MAX_EXTENDED_ID) | fixed(0, 1, PACKET_BIT)
            return ids | fixed(None if operation == "any" else operation, 0xF, OPERATION_BIT)
        return ids | fixed(self.base_cycle, self.repetition - 1, CYCLE_BIT)


def resolve(route: Route, buses: Sequence[Bus], dbcs: Dbcs) -> tuple[Side, Side, Pattern]:
    """Both ends, and the bits of the ID that the route sets."""
    origin, target = (_side(end, buses, dbcs) for end in (route.origin, route.target))
    origin.ids = _origin_ids(origin, route.origin)
    origin.addresses = _addresses(route.origin.source, route.origin.destination)
    if origin.is_plain_can:  # The source is in the ID, but a destination is only in some IDs.
        origin.addresses = _addresses(None, route.origin.destination)
    new_bits = _new_bits(origin, target, route.target)
    target.ids = (origin.ids | new_bits).within(~address_bits(target))
    if target.kind == "MOST" and not route.target.keep_addresses:
        target.addresses = _addresses(*most_addresses(target))
    return origin, target, new_bits


def most_addresses(target: Side) -> tuple[int, int]:
    source, destination = target.end.source, target.end.destination
    return (
        target.bus.most.address if source is None else source,
        BROADCAST if destination is None else destination,
    )


def address_bits(target: Side) -> int:
    """The bits of a CAN ID that take the message's own addresses."""
    if not (target.is_plain_can and getattr(target.end, "keep_addresses", False)):
        return 0
    return 0xFFFF if _has_destination(target.id or 0) else 0xFF


def _has_destination(can_id: int) -> bool:
    return can_id >> 16 & 0xFF < FIRST_BROADCAST_FORMAT


def _addresses(source: int | None, destination: int | None) -> Pattern:
    return fixed(source, 0xFFFF, SOURCE_BIT) | fixed(destination, 0xFFFF)


def _side(end: RouteOrigin | Target, buses: Sequence[Bus], dbcs: Dbcs) -> Side:
    bus = named("bus", end.bus, buses, "the config")
    side = Side(end, buses.index(bus), bus, None, end.id, end.base_cycle, end.repetition)
    _check_keys(side)
    if end.message:
        message = named("message", end.message, dbcs[side.index], f'the DBC of "{bus.name}"')
        side.message, side.id = message, message.frame_id
        if side.kind == "FlexRay" and not side.is_tunnel:
            side.id = message.frame_id & 0xFFFF
            if side.id in bus.flexray.multiplexed:
                side.base_cycle = message.frame_id >> 16
                side.repetition = bus.flexray.multiplexed[side.id]
    on_bus = end.tunnel if side.is_tunnel else side.id
    lowest = 1 if side.is_tunnel or end.mask is None else 0
    if side.kind == "FlexRay" and on_bus is not None and not lowest <= on_bus <= MAX_STANDARD_ID:
        raise ValueError(f"{on_bus} is no FlexRay slot; they run from 1 to 2047")
    if side.kind == "MOST" and (on_bus or 0) > MAX_FUNCTION:
        raise ValueError(f"{on_bus:#x} is no MOST function; write it as 0xBBIIFFF")
    if side.is_packet and on_bus:
        raise ValueError("a MOST packet has no ID; leave it out, or write tunnel = 0")
    return side


def _check_keys(side: Side) -> None:
    end, allowed = side.end, set(_KEYS_OF[side.kind])
    if side.is_tunnel:
        addresses = {"source", "destination", "keep_addresses"}
        allowed = allowed - {"operation"} | {"extended"}
        if isinstance(end, RouteOrigin):
            allowed |= addresses
        elif side.bus.is_can:
            allowed -= addresses
    place = f'{"a tunnel on " * side.is_tunnel}the {side.kind} bus "{side.bus.name}"'
    for key in sorted(end.model_fields_set & set().union(*_KEYS_OF.values()) - allowed):
        raise ValueError(f'"{key}" has no meaning for {place}; remove it')
    if end.form not in ("standard", *_FORMS_OF[side.kind]):
        raise ValueError(f'form = "{end.form}" has no meaning for {place}; remove it')
    if end.form == "checked" and end.channel == "AB":
        raise ValueError("each channel has its own frame CRC; give A and B a route each")
    if side.is_plain_can and max(end.source or 0, end.destination or 0) > GLOBAL_ADDRESS:
        raise ValueError("an address in a CAN ID runs from 0 to 0xFF")


def _width(side: Side) -> Pattern:
    """Whether the IDs have 29 bits. For 11-bit IDs it also fixes the high bits at 0."""
    end, wide = side.end, side.end.extended
    if not side.bus.is_can and not side.is_tunnel:
        return fixed(0, _HIGH_BITS | 1 << WIDE_BIT) if side.kind == "FlexRay" else ANY
    addressed = side.is_plain_can and (
        end.source is not None or end.destination is not None or address_bits(side) != 0
    )
    needs_wide = addressed or (side.id or 0) > MAX_STANDARD_ID
    if wide is False and needs_wide:
        raise ValueError("an ID above 0x7FF or an address needs 29 bits; remove extended = false")
    if wide is None and (needs_wide or (side.id is not None and end.mask != 0)):
        wide = needs_wide or bool(side.message and side.message.is_extended_frame)
    return fixed(0, _HIGH_BITS | 1 << WIDE_BIT) if wide is False else fixed(wide, 1, WIDE_BIT)


def _origin_ids(side: Side, end: RouteOrigin) -> Pattern:
    mask = MAX_EXTENDED_ID if end.mask is None else end.mask
    if side.message and side.message.protocol == "j1939" and end.mask is None and side.id:
        mask = 0x3FF0000 if _has_destination(side.id) else 0x3FFFF00
        mask |= 0xFF * (side.id & 0xFF < _NO_SOURCE)
    ids = fixed(side.id, mask) | _width(side)
    if side.is_plain_can:
        destination = None if end.destination == GLOBAL_ADDRESS else end.destination
        ids |= fixed(end.source, 0xFF) | fixed(destination, 0xFF, 8)
    return ids


def _new_bits(origin: Side, target: Side, end: Target) -> Pattern:
    is_alike = origin.kind == target.kind and origin.is_packet == target.is_packet
    can_keep = is_alike or origin.is_tunnel or target.is_tunnel or target.is_packet
    if target.id is None and (not can_keep or end.mask is not None or address_bits(target)):
        raise ValueError(f'"to" needs an id or a message on the {target.kind} bus "{end.bus}"')
    if target.kind == "MOST" and end.form == "standard":
        for key in sorted({"destination", "keep_addresses"} & end.model_fields_set):
            raise ValueError(f'"{key}" needs form = "telegrams": a whole message has one address')
    mask = MAX_EXTENDED_ID
    if end.mask is not None:
        mask = end.mask | _HIGH_BITS * (end.mask <= MAX_STANDARD_ID and (target.id or 0) <= 0x7FF)
    elif origin.end.mask:
        mask = origin.ids.mask & MAX_EXTENDED_ID
    if (target.id or 0) & ~mask:
        raise ValueError(
            f"the bits {~mask & MAX_EXTENDED_ID:#x} of each ID are kept, so they must be 0 in "
            f'the id of "to"; or give "to" a mask of its own'
        )
    width = _width(target)
    bits = fixed(target.id, mask) | width.within(1 << WIDE_BIT)
    if target.is_plain_can:
        bits |= fixed(end.source, 0xFF) | fixed(end.destination, 0xFF, 8)
    sent = origin.ids | bits
    keeps_slots = target.kind == "FlexRay" and not target.is_tunnel and target.id is None
    if width.mask & _HIGH_BITS and not keeps_slots and (~sent.mask | sent.value) & _HIGH_BITS:
        raise ValueError('its IDs do not fit in 11 bits; narrow "from", or give "to" a mask')
    return bits
