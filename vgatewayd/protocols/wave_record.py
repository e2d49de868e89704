"""Our record of verdicts and values, as WAVE carries it. `docs/wave.md` gives the layout.

A long record is split between items, and each piece can be read alone: broadcasts get lost.
"""

import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from vgatewayd.protocols.record import FrameError
from vgatewayd.protocols.wave import ByteReader

MAGIC, VERSION = b"VG", 1
MAX_OPEN = 64  # records that wait for pieces
MAX_PIECES = 1024

# A kind's and a state's numbers are their places here.
STATES = {
    "vehicle": ("unknown", "good", "drivable", "danger"),
    "part": ("unknown", "safe", "check", "danger"),
    "sensor": ("unavailable", "ok", "suspect", "faulty"),
}
_KINDS = list(STATES)
_HEADER = struct.Struct(">2sBIHHd")
_ITEM = struct.Struct(">BfBB")
_SUSPECTED = 0x10
_LARGEST = float(np.finfo(np.float32).max)


class Item(NamedTuple):
    kind: str
    name: str
    state: str
    value: float | None  # a score, or a sensor's mean in the window
    suspected: bool = False  # a part's verdict names this sensor


@dataclass(frozen=True)
class Piece:
    vehicle: str
    number: int
    time: float
    index: int
    count: int
    items: list[Item]


def _short(name: str) -> bytes:
    return name.encode(errors="replace")[:255].decode(errors="ignore").encode()


def _write_item(item: Item, name_before: bytes) -> bytes:
    name = _short(item.name)
    shared = len(commonprefix([name, name_before]))  # noqa: RUF071
    code = _KINDS.index(item.kind) << 2 | STATES[item.kind].index(item.state)
    value = item.value if item.value is not None and abs(item.value) <= _LARGEST else math.nan
    fields = code | _SUSPECTED * item.suspected, value, shared, len(name) - shared
    return _ITEM.pack(*fields) + name[shared:]


def write_record(
    vehicle: str, number: int, time: float, items: Iterable[Item], max_bytes: int
) -> list[bytes]:
    """A record's pieces, each of at most `max_bytes`."""
    sender = bytes([len(_short(vehicle))]) + _short(vehicle)
    bodies, name_before = [bytearray(sender)], b""
    for item in items:
        written = _write_item(item, name_before)
        if _HEADER.size + len(bodies[-1]) + len(written) > max_bytes:
            bodies.append(bytearray(sender))
            written = _write_item(item, b"")
        bodies[-1] += written
        name_before = _short(item.name)
    del bodies[MAX_PIECES:]
    return [
        _HEADER.pack(MAGIC, VERSION, number % 2**32, index, len(bodies), time) + body
        for index, body in enumerate(bodies)
    ]


def read_piece(data: bytes) -> Piece:
    if not data.startswith(MAGIC):
        raise FrameError("wave_other_application")
    if data[2:3] != bytes([VERSION]):
        raise FrameError("wave_record_version")
    reader = ByteReader(data, "wave_record")
    _, _, number, index, count, time = _HEADER.unpack(reader.take(_HEADER.size))
    reader.require(index < count <= MAX_PIECES and math.isfinite(time))
    vehicle, items, name = reader.take(reader.number()).decode(errors="replace"), [], b""
    while reader.rest:
        code, value, shared, fresh = _ITEM.unpack(reader.take(_ITEM.size))
        reader.require(code & ~_SUSPECTED < 4 * len(_KINDS) and shared <= len(name))
        kind, name = _KINDS[code >> 2 & 3], name[:shared] + reader.take(fresh)
        shortest = float(str(np.float32(value))) if math.isfinite(value) else None
        state, suspected = STATES[kind][code & 3], bool(code & _SUSPECTED)
        items.append(Item(kind, name.decode(errors="replace"), state, shortest, suspected))
    return Piece(vehicle, number, time, index, count, items)


class RecordAssembler:
    """Joins pieces into records of plain JSON types."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, int, float, int], dict[int, Piece]] = {}

    def add(self, piece: Piece) -> Iterator[dict[str, Any]]:
        """What is finished now. A vehicle's next record ends the wait for its last one."""
        key = piece.vehicle, piece.number, piece.time, piece.count
        for other in list(self._open):
            if other != key and (other[0] == piece.vehicle or len(self._open) > MAX_OPEN):
                yield _as_json(self._open.pop(other))
        self._open.setdefault(key, {})[piece.index] = piece
        if len(self._open[key]) == piece.count:
            yield _as_json(self._open.pop(key))

    def flush(self) -> Iterator[dict[str, Any]]:
        """Give up waiting for what is missing."""
        for key in list(self._open):
            yield _as_json(self._open.pop(key))


def _as_json(pieces: dict[int, Piece]) -> dict[str, Any]:
    first = pieces[min(pieces)]
    items = [item for index in sorted(pieces) for item in pieces[index].items]
    whole = next((item for item in items if item.kind == "vehicle"), None)
    return {
        "version": VERSION,
        "vehicle": first.vehicle,
        "number": first.number,
        "time": first.time,
        "missing_pieces": first.count - len(pieces),
        "state": whole.state if whole else "unknown",
        "score": whole.value if whole else None,
        "parts": {
            item.name: {"state": item.state, "score": item.value}
            for item in items
            if item.kind == "part"
        },
        "sensors": {
            item.name: {"state": item.state, "value": item.value}
            for item in items
            if item.kind == "sensor"
        },
        "suspects": [item.name for item in items if item.suspected],
    }
