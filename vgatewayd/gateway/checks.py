"""What is refused at start: routes that may not send, cannot fit, clash or form a loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from vgatewayd.config.bus import Bus
from vgatewayd.config.link import IEEE_1722_PORT, split_address
from vgatewayd.config.route import Route
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import MAX_DATA, MAX_STANDARD_ID
from vgatewayd.gateway.ends import Dbcs, Side, kind_of, resolve
from vgatewayd.gateway.patterns import Pattern, fixed, overlaps
from vgatewayd.gateway.tunnel import SEGMENT_HEADER
from vgatewayd.protocols.flexray import MAX_PAYLOAD
from vgatewayd.protocols.most import packet_room
from vgatewayd.protocols.record import MAX_MESSAGE


@dataclass(frozen=True)
class Plan:
    """A route whose names have been looked up."""

    number: int  # from 1, as people count the tables in a file
    route: Route
    origin: Side
    target: Side
    new_bits: Pattern

    @property
    def name(self) -> str:
        return self.route.name or f"{self.number}: {self.origin.bus.name} to {self.target.bus.name}"


def plan_routes(routes: Sequence[Route], buses: Sequence[Bus], dbcs: Dbcs) -> list[Plan]:
    for bus in buses:
        try:
            _check_bus(bus)
        except ValueError as error:
            raise InputError(f'bus "{bus.name}": {error}') from error
    plans = []
    for number, route in enumerate(routes, start=1):
        try:
            plans.append(Plan(number, route, *resolve(route, buses, dbcs)))
            _check_route(plans[-1])
        except ValueError as error:
            raise InputError(f"route #{number}: {error}") from error
    _check_clashes(plans, buses)
    _check_loops(plans, buses)
    return plans


def _endpoint(address: str) -> tuple[str, int]:
    host, port = split_address(address)
    return "127.0.0.1" if host == "localhost" else host, port or IEEE_1722_PORT


def _check_bus(bus: Bus) -> None:
    foreign = {"flexray", "most"} - {bus.interface} | ({"peers"} if bus.is_can else set())
    for key in sorted(foreign & bus.model_fields_set):
        raise ValueError(f'"{key}" has no meaning for a {kind_of(bus)} bus; remove it')
    if bus.is_can:
        return
    if not bus.peers:
        raise ValueError('only its peers are heard, and it has none; add peers = ["host:port"]')
    if _endpoint(bus.channel) in map(_endpoint, bus.peers):
        raise ValueError(
            "it is its own peer; channel is the address here, and peers are the others"
        )


def _check_route(plan: Plan) -> None:
    route, origin, target = plan.route, plan.origin, plan.target
    if not target.bus.transmit:
        raise ValueError(f'bus "{target.bus.name}" may not transmit; give it transmit = true')
    if route.plausible_only and (origin.is_tunnel or not origin.bus.dbc):
        raise ValueError("plausible_only needs a bus with a DBC, and frames that are in no tunnel")
    room = _room(origin, target)
    if target.is_tunnel and room <= SEGMENT_HEADER:
        raise ValueError(f"a frame of {room} bytes is too short for a tunnel")
    length = _known_length(plan)
    if length > MAX_MESSAGE:
        raise ValueError(f"{length} bytes are over the limit of {MAX_MESSAGE} for a message")
    if not target.is_tunnel and length > room:
        raise ValueError(
            f'{length} bytes do not fit the {room} of a frame on "{target.bus.name}"; '
            f"give the route a length, or send it through a tunnel"
            + ", or give it fd = true"
            * (target.bus.is_can and length <= MAX_DATA)
        )


def _static_payload(side: Side) -> int | None:
    """The size of its FlexRay frames, if all are static."""
    highest_slot = (side.frames.value | ~side.frames.mask) & MAX_STANDARD_ID
    is_static = side.kind == "FlexRay" and highest_slot <= side.bus.flexray.static_slots
    return side.bus.flexray.static_payload if is_static else None


def _room(origin: Side, target: Side) -> int:
    if target.kind == "MOST":
        return packet_room(target.bus.most.generation) if target.is_packet else MAX_MESSAGE
    if target.kind == "FlexRay":
        size = _static_payload(target)
        return MAX_PAYLOAD if size is None else size
    fd = getattr(target.end, "fd", None)
    may_be_fd = origin.bus.is_can or origin.is_tunnel or is_fd_message(target)
    return MAX_DATA if fd or (fd is None and may_be_fd) else 8


def is_fd_message(side: Side) -> bool:
    return side.message is not None and (side.message.is_fd or side.message.length > 8)


def _known_length(plan: Plan) -> int:
    """The length of what a route sends, or 0 if only the traffic will tell."""
    route, origin, target = plan.route, plan.origin, plan.target
    if route.signals and target.message:
        return target.message.length
    if route.length is not None:
        return route.length
    static = None if origin.is_tunnel else _static_payload(origin)
    return (static or (origin.message.length if origin.message else 0)) - route.offset


def _traffic(side: Side, wire: int) -> Pattern:
    """The bits that tell a side's frames from all others, on any bus."""
    on_b = {"A": 0, "B": 1}.get(side.end.channel or "")
    pattern = fixed(wire, 0xFF) | fixed(on_b if side.kind == "FlexRay" else None, 1, 8)
    pattern |= side.frames << 16
    return pattern | side.ids << 128 if side.is_tunnel else pattern | side.addresses << 64


def _wire(bus: Bus, buses: Sequence[Bus]) -> int:
    """The physical bus's number, since two buses of the config may share one channel."""
    return [(other.interface, other.channel) for other in buses].index((bus.interface, bus.channel))


def _hearers(bus: Bus, buses: Sequence[Bus]) -> set[int]:
    peers = set(map(_endpoint, bus.peers))
    linked = [other for other in buses if not other.is_can and _endpoint(other.channel) in peers]
    return {_wire(other, buses) for other in [bus, *linked]}


def _check_clashes(plans: Sequence[Plan], buses: Sequence[Bus]) -> None:
    wires = [_wire(bus, buses) for bus in buses]
    sent = [(plan.number, _traffic(plan.target, wires[plan.target.index])) for plan in plans]
    for first, second in overlaps(sent, sent):
        one, other = plans[first - 1], plans[second - 1]
        fill_one_message = one.route.signals and other.route.signals
        if first < second and not (fill_one_message and one.target.message is other.target.message):
            raise InputError(
                f"routes #{first} and #{second} clash: both can send the same ID on "
                f'"{one.target.bus.name}"; give one another id, or narrow its "from"'
            )


def _check_loops(plans: Sequence[Plan], buses: Sequence[Bus]) -> None:
    wires = [_wire(bus, buses) for bus in buses]
    hearers = [_hearers(bus, buses) for bus in buses]
    sent = [
        (plan.number, _traffic(plan.target, wire))
        for plan in plans
        for wire in hearers[plan.target.index]
    ]
    taken = [(plan.number, _traffic(plan.origin, wires[plan.origin.index])) for plan in plans]
    graph: TopologicalSorter[int] = TopologicalSorter()
    for sender, taker in overlaps(sent, taken):
        graph.add(taker, sender)
    try:
        graph.prepare()
    except CycleError as error:
        chain = " to ".join(f"#{number}" for number in error.args[1])
        raise InputError(
            f"route {chain} is a loop: each sends an ID that the next one takes; "
            f"give each direction its own IDs"
        ) from error
