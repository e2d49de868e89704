"""Finds a signal's counterpart in the built-in OBD-II and J1939 databases."""

from functools import cache

from cantools.database import Message
from cantools.database import Signal as Spec

from vgatewayd.signals.dbc import built_in_messages
from vgatewayd.signals.directory import group_of

Place = tuple[int | None, int | None, int, int]


def counterpart(spec: Spec, pid: int | None, pgn: int | None) -> tuple[Message, Spec] | None:
    """The standard signal at the same place on the wire, or else with the same SPN."""
    by_place, by_spn = _standard_signals() if pid or pgn or spec.spn else ({}, {})
    return by_place.get(_place(spec, pid, pgn)) or by_spn.get(spec.spn or 0)


def _place(spec: Spec, pid: int | None, pgn: int | None) -> Place:
    """A whole byte is the same whichever of its ends a DBC counts from."""
    return pid, pgn, spec.start if spec.length % 8 else spec.start // 8 * 8, spec.length


@cache
def _standard_signals() -> tuple[
    dict[Place, tuple[Message, Spec]], dict[int, tuple[Message, Spec]]
]:
    by_place, by_spn = {}, {}
    for message in built_in_messages("obd2"):
        for spec in message.signals:
            if spec.multiplexer_ids and not spec.is_multiplexer:
                by_place[_place(spec, spec.multiplexer_ids[0], None)] = message, spec
    for message in built_in_messages("j1939"):
        for spec in message.signals:
            by_place[_place(spec, None, group_of(message.frame_id))] = message, spec
            if spec.spn:
                by_spn[spec.spn] = message, spec
    return by_place, by_spn
