"""The kernel of signal routes: from one message's layout and scale into another's."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import helper_kernel
from vgatewayd.protocols.octets import copy
from vgatewayd.protocols.record import Cause, Record
from vgatewayd.signals.bits import read_bits, sign_extended, write_bits


@helper_kernel
def compose(data: Array, route: Record, moves: Array, out: Array, desk: Record, now: float) -> bool:
    """Take this route's signals from a message, and write the whole target message.

    Nothing is made up: it is sent only while each routed signal has a fresh, valid value.
    """
    copy(out[:0], out)
    taken, fresh = False, True
    for index in range(route.first_move, route.end_move):
        move = moves[index]
        if move.route == route.number and _is_selected(move, data):
            taken = True
            raw = _read(data, move.origin) if len(data) >= move.bytes_needed else np.nan
            valid = abs(raw) < move.valid_below
            move.value = min(max(raw * move.factor + move.offset, move.lowest), move.highest)
            move.fresh_until = now + route.max_age_s if valid else -np.inf
        if now <= move.fresh_until:
            _write(out, move.target, move.value)
        else:
            fresh = False
    if taken and not fresh:
        desk.drops[Cause.ROUTE_SIGNAL_MISSING.value] += 1
        route.rejected += 1
    return taken and fresh


@helper_kernel
def _is_selected(move: Record, data: Array) -> bool:
    for index in range(min(move.bytes_needed, len(data), len(move.selector))):
        if data[index] & move.selector_mask[index] != move.selector[index]:
            return False
    return True


@helper_kernel
def _read(data: Array, bits: Record) -> float:
    raw = read_bits(data, bits.start, bits.length, bits.big_endian != 0)
    if bits.is_float and bits.length == 32:
        return float(np.uint32(raw).view(np.float32))
    if bits.is_float:
        return float(np.uint64(raw).view(np.float64))
    return float(sign_extended(raw, bits.length)) if bits.signed else float(raw)


@helper_kernel
def _write(data: Array, bits: Record, value: float) -> None:
    if bits.is_float and bits.length == 32:
        raw = np.uint64(np.float32(value).view(np.uint32))
    elif bits.is_float:
        raw = np.float64(value).view(np.uint64)
    elif value < 0:
        raw = np.uint64(np.int64(np.rint(value)))
    else:
        raw = np.uint64(np.rint(value))
    write_bits(data, bits.start, bits.length, bits.big_endian != 0, raw)
