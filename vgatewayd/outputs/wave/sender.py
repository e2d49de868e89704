"""Sends verdicts, with the window of values that led to them, as WAVE: LAVS's WMGS."""

import asyncio
import hashlib
import math
import socket
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import structlog

from vgatewayd.buses.udp import look_up
from vgatewayd.config.wave import WAVE_PORT, Wave
from vgatewayd.core.frames import Array
from vgatewayd.core.verdicts import Message
from vgatewayd.pipeline.step import Step
from vgatewayd.protocols import wave
from vgatewayd.protocols.wave_record import STATES, Item, write_record
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import WINDOW_S

if TYPE_CHECKING:
    from vgatewayd.outputs.capture import Capture

MAX_WAITING = 8  # Older records are dropped past this, since a newer one replaces them.
SEND_TIMEOUT_S = 1.0
ROUNDING_S = 0.001  # of a message's time

log = structlog.get_logger()
Payload = dict[str, Any]


class WaveSender:
    """Records are made at the ends of windows, so a storm of changes gives two a second at most."""

    def __init__(
        self,
        config: Wave,
        vehicle: str,
        signals: Sequence[Signal],
        drops: Counter[str],
        capture: "Capture | None" = None,
    ) -> None:
        self._config, self._vehicle, self._signals = config, vehicle, signals
        self._drops, self._capture = drops, capture
        self._address = b"\x02" + hashlib.sha256(vehicle.encode()).digest()[:5]
        # These messages wait, with their times, for their window to close.
        self._news: deque[tuple[float, Message]] = deque()
        self._verdicts: dict[tuple[str, str], Payload] = {}
        self._means: Array | None = None
        self._next_time = -math.inf
        self._records = self._frames = 0
        self._outbox: asyncio.Queue[list[tuple[bytes, bytes]]] | None = None
        self._failing: set[str] = set()

    def take(self, step: Step) -> None:
        for news in step.messages:
            if news.topic.partition("/")[0] in STATES:
                self._news.append((news.payload["time"] - step.unix_offset, news))
        for observation in step.observations:
            windows = observation.windows
            for end, means in zip(windows.ends.tolist(), windows.cells["mean"], strict=True):
                self._means = means
                if self._learn(end + ROUNDING_S) or end >= self._next_time:
                    self._next_time = end + self._config.period_s
                    self._make_record(end + step.unix_offset)
        if changes := self._learn(step.now - 2 * WINDOW_S):  # No window closes while buses sleep.
            self._make_record(max(changes) + step.unix_offset)

    def _learn(self, until: float) -> list[float]:
        """Take in the verdicts up to a time. Returns the times of the changes of state."""
        changes = []
        while self._news and self._news[0][0] <= until:
            time, (topic, payload, _) = self._news.popleft()
            kind, _, level = topic.partition("/")
            key = kind, unquote(level)
            if self._verdicts.get(key, {}).get("state") != payload["state"]:
                changes.append(time)
            self._verdicts[key] = payload
        return changes

    def _items(self) -> Iterator[Item]:
        suspects = set()
        for (kind, name), verdict in sorted(self._verdicts.items(), reverse=True):
            if kind != "sensor":
                suspects.update(verdict.get("suspects", ()))
                yield Item(kind, name, verdict["state"], verdict.get("score"))
        means = [] if self._means is None else self._means.tolist()
        for signal, mean in zip(self._signals, means, strict=False):
            verdict = self._verdicts.get(("sensor", signal.name), {})
            state = verdict.get("state", "unavailable")
            is_suspected = signal.name in suspects
            if signal.role.harmless and (verdict or is_suspected):
                value = None if verdict and state == "unavailable" else mean
                yield Item("sensor", signal.name, state, value, is_suspected)
            elif not signal.private and (is_suspected or state in ("suspect", "faulty")):
                # Anyone can receive a record, and an unknown signal's value might identify the
                # vehicle.
                yield Item("sensor", signal.name, state, None, is_suspected)

    def _make_record(self, time: float) -> None:
        config, framed = self._config, []
        room = config.max_bytes - wave.MAX_OVERHEAD
        for piece in write_record(self._vehicle, self._records, time, self._items(), room):
            wsm = wave.write_wsm(piece, config.psid)
            psdu = wave.write_psdu(wsm, self._address, self._frames, config.llc == "snap")
            self._frames += 1
            if self._capture:
                self._capture.add_wave(psdu, config.rate_mbps, config.channel, time)
            if config.peer_format == "rsu":
                datagram = wave.write_immediate_forward(piece, config.psid, config.channel)
            else:
                datagram = wave.write_ppdu(psdu, config.rate_mbps)
            framed.append((wsm, datagram))
        self._records += 1
        if self._outbox is not None:
            if self._outbox.full():
                self._outbox.get_nowait()
                self._drops["wave_queue_full"] += 1
            self._outbox.put_nowait(framed)

    async def run(self) -> None:
        self._outbox = asyncio.Queue(MAX_WAITING)
        while True:
            messages, datagrams = zip(*await self._outbox.get(), strict=True)
            if self._config.interface:
                await self._deliver(_broadcast, self._config.interface, messages)
            if self._config.peer:
                await self._deliver(_send_to_peer, self._config.peer, datagrams)

    async def _deliver(
        self, send: Callable[[str, Sequence[bytes]], None], place: str, pieces: Sequence[bytes]
    ) -> None:
        """Each record opens its own socket, so sending resumes when a lost radio returns."""
        try:
            await asyncio.to_thread(send, place, pieces)
            self._failing.discard(place)
        except OSError as error:
            self._drops["wave_unsent"] += 1
            if place not in self._failing:
                self._failing.add(place)
                hint = "; it needs CAP_NET_RAW" * isinstance(error, PermissionError)
                log.warning("WAVE records cannot be sent", to=place, reason=f"{error}{hint}")


def _broadcast(interface: str, messages: Sequence[bytes]) -> None:
    """The kernel and the radio add the 802.11 header, the FCS and the OFDM framing."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as radio:
        radio.settimeout(SEND_TIMEOUT_S)
        for message in messages:
            radio.sendto(message, (interface, wave.ETHERTYPE, 0, 0, wave.EVERYONE))


def _send_to_peer(peer: str, datagrams: Sequence[bytes]) -> None:
    family, address = look_up(peer, WAVE_PORT)
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.settimeout(SEND_TIMEOUT_S)
        for datagram in datagrams:
            sender.sendto(datagram, address)
