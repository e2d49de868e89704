"""Translation in each of four directions: the gateway in batches, against Python frame by frame.

Both do the same work. An 8-byte CAN frame becomes a whole FlexRay frame with both CRCs, or a MOST
telegram with its CRC-32, in an IEEE 1722 datagram; the way back checks the CRCs. Our time also
includes the output queue. The plain codec uses tables, `struct` and `zlib` wherever it can.
"""

import struct
import timeit
import zlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from vgatewayd.config.root import Config
from vgatewayd.core.frames import Frames, frame, join, payload
from vgatewayd.gateway.gateway import Gateway
from vgatewayd.protocols.ieee1722 import decode

BATCH = 4000  # the messages in LAVS's experiment
IDS = range(0x100, 0x140)
FIRST_ID = {"FlexRay": 0x40, "MOST": 0xA001C00}
FORM = {"FlexRay": "checked", "MOST": "telegrams"}
HEADER = struct.Struct(">IBHBQ")


class Timing(NamedTuple):
    ours_s: float  # CPU time for one frame
    plain_s: float


class Message(NamedTuple):
    id: int
    data: bytes


def _crc_table(polynomial: int, width: int, bits: int) -> list[int]:
    table = [index << width - bits for index in range(2**bits)]
    for _ in range(bits):
        table = [(crc << 1 ^ (crc >> width - 1) * polynomial) % 2**width for crc in table]
    return table


HEADER_CRC, FRAME_CRC = _crc_table(0x385, 11, 10), _crc_table(0x5D6DCB, 24, 8)


def header_crc(bits: int) -> int:
    crc = 0x01A
    for part in (bits >> 10, bits & 0x3FF):
        crc = (crc << 10 & 0x7FF) ^ HEADER_CRC[crc >> 1 ^ part]
    return crc


def frame_crc(data: bytes) -> int:
    crc = 0xFEDCBA
    for byte in data:
        crc = (crc << 8 & 0xFFFFFF) ^ FRAME_CRC[crc >> 16 ^ byte]
    return crc


def wrap(acf_type: int, own_byte: int, content: bytes) -> bytes:
    padding = -len(content) % 4
    size = 4 + len(content) + padding
    start = struct.pack(">HBB", acf_type << 9 | size // 4, padding << 6, own_byte)
    return HEADER.pack(0, 0x82, 0x8000 | size, 0, 1) + start + content + bytes(padding)


def unwrap(datagram: bytes, acf_type: int) -> bytes:
    _, subtype, bits, _, _ = HEADER.unpack_from(datagram)
    kind_and_size, padding = struct.unpack_from(">HB", datagram, HEADER.size)
    size = 4 * (kind_and_size & 0x1FF)
    if subtype != 0x82 or kind_and_size >> 9 != acf_type or size != bits & 0x7FF:
        raise ValueError("a bad header")
    return datagram[HEADER.size + 4 : HEADER.size + size - (padding >> 6)]


def can_to_flexray(routes: dict[int, int], message: Message) -> bytes:
    data = message.data + bytes(len(message.data) % 2)
    protected = routes[message.id] << 7 | len(data) // 2
    body = (1 << 37 | protected << 17 | header_crc(protected) << 6).to_bytes(5) + data
    return wrap(0x7A, 1, body + frame_crc(body).to_bytes(3))


def flexray_to_can(routes: dict[int, int], datagram: bytes) -> Message:
    content = unwrap(datagram, 0x7A)
    header, body = int.from_bytes(content[:5]), content[:-3]
    good_header = header_crc(header >> 17 & 0xFFFFF) == header >> 6 & 0x7FF
    if not good_header or frame_crc(body) != int.from_bytes(content[-3:]):
        raise ValueError("a bad CRC")
    return Message(routes[header >> 24 & 0x7FF], body[5:])


def can_to_most(routes: dict[int, int], message: Message) -> bytes:
    fields = zlib.crc32(message.data), 0x100, 0x3FF, routes[message.id] << 4 | 0xC
    return wrap(0x78, 150, struct.pack(">IHHIH", *fields, len(message.data)) + message.data)


def most_to_can(routes: dict[int, int], datagram: bytes) -> Message:
    content = unwrap(datagram, 0x78)
    check, _, _, function, length = struct.unpack_from(">IHHIH", content)
    data = content[14:]
    if length != len(data) or zlib.crc32(data) != check:
        raise ValueError("a bad CRC")
    return Message(routes[function >> 4], data)


def _gateway(kind: str, routes: list[dict[str, Any]], vehicle: str) -> Gateway:
    """Bus 0 is CAN and bus 1 is of this kind. No socket is opened."""
    link = {"interface": kind.lower(), "channel": "127.0.0.1:1", "peers": ["127.0.0.1:2"]}
    buses = [{"name": "CAN", "channel": "can0"}, {"name": kind, **link}]
    table = {
        "vehicle": vehicle,
        "bus": [bus | {"transmit": True} for bus in buses],
        "route": routes,
    }
    return Gateway(Config.model_validate(table), [[], []], Counter())


def _send(gateway: Gateway, frames: Frames) -> list[bytes]:
    gateway.route(frames, 0.0)
    datagrams = gateway.due(1, 0.0)
    gateway.sent(1, len(datagrams))
    return datagrams


def _receive(gateway: Gateway, datagrams: list[bytes]) -> Frames:
    for datagram in datagrams:
        gateway.receive(1, datagram, "peer", 0.0)
    frames = gateway.due(0, 0.0)
    gateway.sent(0, len(frames))
    return frames


def _race(batch: int, *calls: Callable[[], object]) -> list[float]:
    """Each call's best time for one frame, in alternating rounds."""
    number = max(1, BATCH // batch)
    rounds = [
        [timeit.timeit(call, timer=process_time, number=number) / number / batch for call in calls]
        for _ in range(15)
    ]
    return np.min(rounds, axis=0).tolist()


def _both_ways(kind: str, batch: int, encode: Any, decode_one: Any) -> dict[str, Timing]:
    random = np.random.default_rng(0)
    messages = [Message(IDS[n % len(IDS)], random.bytes(8)) for n in range(batch)]
    frames = join([frame(*message) for message in messages])
    there = {can_id: FIRST_ID[kind] + place for place, can_id in enumerate(IDS)}
    back = {far: near for near, far in there.items()}
    pairs = [({"bus": "CAN", "id": near}, {"bus": kind, "id": far}) for near, far in there.items()]
    sender = _gateway(kind, [{"from": a, "to": b | {"form": FORM[kind]}} for a, b in pairs], "one")
    receiver = _gateway(kind, [{"from": b, "to": a} for a, b in pairs], "other")

    ours, theirs = _send(sender, frames), [encode(there, message) for message in messages]
    assert [unit for each in ours for unit in decode(each)] == [decode(d)[0] for d in theirs]
    assert [decode_one(back, datagram) for datagram in theirs] == messages
    for _ in range(2):  # The race repeats these datagrams, so none may count as late.
        assert [(row["id"], payload(row)) for row in _receive(receiver, ours)] == messages
    return {
        f"CAN to {kind}": Timing(
            *_race(
                batch, partial(_send, sender, frames), lambda: [encode(there, m) for m in messages]
            )
        ),
        f"{kind} to CAN": Timing(
            *_race(
                batch,
                partial(_receive, receiver, ours),
                lambda: [decode_one(back, d) for d in theirs],
            )
        ),
    }


def time_translation(batch: int = BATCH) -> dict[str, Timing]:
    flexray = _both_ways("FlexRay", batch, can_to_flexray, flexray_to_can)
    return flexray | _both_ways("MOST", batch, can_to_most, most_to_can)


def time_routes(counts: tuple[int, ...] = (100, 1000)) -> dict[int, float]:
    """The CPU time of a routed frame, for each of these numbers of routes."""
    calls = []
    for count in counts:
        ends = [({"bus": "CAN", "id": n}, {"bus": "FlexRay", "id": n + 1}) for n in range(count)]
        routes = [{"from": a, "to": b, "priority": 0} for a, b in ends]
        gateway = _gateway("FlexRay", routes, "one")
        ids = np.random.default_rng(0).integers(count, size=BATCH).tolist()
        calls.append(partial(_send, gateway, join([frame(n, bytes(8)) for n in ids])))
    return dict(zip(counts, _race(BATCH, *calls), strict=True))


if __name__ == "__main__":
    for batch in (BATCH, 64, 8, 1):
        for name, (ours_s, plain_s) in time_translation(batch).items():
            times = f"{ours_s * 1e9:.0f} ns, plain {plain_s * 1e9:.0f} ns"
            print(f"{name}, batches of {batch}: {times}, {plain_s / ours_s:.1f} ×")
    for count, time_s in time_routes().items():
        print(f"{count} routes: {time_s * 1e9:.0f} ns a frame")
