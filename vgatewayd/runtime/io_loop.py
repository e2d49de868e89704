"""Connects the live buses to the pipeline, and keeps its time.

One timer drives everything: it polls the busy buses, closes windows, and retries what waits to be
sent. In between, only a quiet bus or an urgent frame wakes the loop.

The loop holds the routing lock in all its work here, except while it diagnoses or opens a bus.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from vgatewayd.buses.link import Link, StartFastPath
from vgatewayd.buses.ports import Port, is_python_can, open_port
from vgatewayd.buses.routing_lock import RoutingLock
from vgatewayd.buses.udp import UdpPort
from vgatewayd.config.bus import Bus
from vgatewayd.core.clock import clock_synchronised
from vgatewayd.core.frames import NO_FRAMES, OWN, Frames
from vgatewayd.pipeline.pipeline import MOST_FRAMES, STATS_S, Pipeline
from vgatewayd.pipeline.step import Step
from vgatewayd.protocols.record import FrameError

if TYPE_CHECKING:
    from vgatewayd.gateway.gateway import Gateway
    from vgatewayd.outputs.capture import Capture

POLL_S = 0.010
POLL_FRAMES = 96  # A poll that brings more makes the next come sooner: a socket may hold only 278.
RETRY_S = 0.002
ASLEEP_S = 2.0


class IoLoop:
    def __init__(
        self, pipeline: Pipeline, hand_out: Callable[[Step], None], capture: "Capture | None"
    ) -> None:
        self.pipeline = pipeline
        self.paused = False  # Frames are still read and routed, but wait for diagnosis.
        self.routing_lock = RoutingLock()
        self._hand_out, self._capture = hand_out, capture
        self._loop = asyncio.get_running_loop()
        self.failure: asyncio.Future[None] = self._loop.create_future()
        self._links: dict[int, Link] = {}
        self._udp: Mapping[int, UdpPort] = {}
        self._timer = self._loop.call_later(ASLEEP_S, self.guarded, self._turn)
        self._timer_at = self._advance_at = self._count_drops_at = 0.0
        self._poll_s = POLL_S

    async def open_adapters(self, buses: tuple[Bus, ...]) -> dict[int, Port]:
        """Open the python-can buses that are new: only that shows whether they can ever work.

        After an error none of them is open, and the buses that are served go on.
        """
        ports, drops, kept = {}, self.pipeline.counts.drops, self._kept(buses)
        with ExitStack() as on_failure:
            for index, bus in enumerate(buses):
                if index in kept or not is_python_can(bus):
                    continue
                for old, link in self._links.items():
                    if old not in kept and link.uses_channel_of(bus):  # An adapter opens only once.
                        self.guarded(link.close)
                        on_failure.callback(self.guarded, link.reopen)
                with suppress(OSError):  # It may yet appear.
                    ports[index] = await asyncio.to_thread(open_port, bus, index, drops)
                    on_failure.callback(ports[index].close)
            on_failure.pop_all()
        return ports

    def connect(
        self, pipeline: Pipeline, udp: Mapping[int, UdpPort], adapters: Mapping[int, Port]
    ) -> None:
        """Serve a pipeline from now on. A CAN bus that stays the same is not opened anew."""
        earlier = self.pipeline.gateway
        self._watch_udp(udp)
        with self.routing_lock:
            self._connect(pipeline, adapters)
        if gateway := pipeline.gateway:
            gateway.lock = self.routing_lock
            if earlier and earlier is not gateway:
                gateway.count_on_from(earlier)

    def disconnect(self) -> None:
        """Close the CAN buses, and count what waited to be sent as dropped."""
        with self.routing_lock:
            self._disconnect(keep=set())
        self._watch_udp({})

    def _watch_udp(self, ports: Mapping[int, UdpPort]) -> None:
        for port in self._udp.values():
            self._loop.remove_reader(port.fileno())
        self._udp = ports
        for index, port in ports.items():
            self._loop.add_reader(port.fileno(), self.guarded, partial(self._read_datagrams, index))

    def _kept(self, buses: tuple[Bus, ...]) -> set[int]:
        return {i for i, link in self._links.items() if i < len(buses) and link.serves(buses[i])}

    def _connect(self, pipeline: Pipeline, adapters: Mapping[int, Port]) -> None:
        buses, drops = pipeline.vehicle.config.bus, pipeline.counts.drops
        same = self._kept(buses)
        self._disconnect(keep=same)
        now = time.monotonic()
        waiting, _ = self.pipeline.queue.take(now, len(self.pipeline.queue))
        for index in same:
            pipeline.enqueue(waiting[waiting["bus"] == index], now)
        self.pipeline = pipeline
        for index, bus in enumerate(buses):
            if not bus.is_can:
                continue
            if index not in same:
                self._links[index] = Link(bus, index, drops, self, adapters.get(index))
            elif self._links[index].trouble:
                pipeline.report_link(index, self._links[index].trouble, now, is_news=False)
            self._links[index].set_urgent(
                pipeline.urgent_filters(index), self._fast_path_for(index)
            )
        self.paused, self._advance_at = False, now
        self._wake_by(now)

    def _fast_path_for(self, bus: int) -> StartFastPath | None:
        gateway = self.pipeline.gateway
        if not gateway or not has_fast_path(self.pipeline, bus, self._capture):
            return None
        from vgatewayd.gateway.fast_path import FastPath

        return partial(FastPath, gateway, self.routing_lock)

    def _disconnect(self, keep: set[int]) -> None:
        for index in self._links.keys() - keep:
            self._links.pop(index).close()
        for link in self._links.values():
            link.set_urgent(())
        if self.pipeline.gateway:
            self.pipeline.gateway.drop_waiting()
        self._timer.cancel()
        self._timer_at = float("inf")

    def catch_up(self) -> None:
        """Diagnose all that has arrived."""
        with self.routing_lock:
            self._advance(time.monotonic())
        while len(self.pipeline.queue):
            self._hand_out(self.pipeline.advance(time.monotonic()))

    def receive(self, frames: Frames, now: float) -> None:
        pipeline = self.pipeline
        if pipeline.gateway:
            pipeline.route(frames, now)
            self._send(now)
        pipeline.enqueue(frames, now)
        if self._capture:
            self._capture.add_frames(frames, pipeline.payloads.unix_offset)

    def receive_routed(self, frames: Frames, now: float) -> None:
        if gateway := self.pipeline.gateway:
            gateway.catch_up()
            self._plan_retries(gateway, now)
        self.pipeline.enqueue(frames, now)

    def link_changed(self, bus: int, trouble: str | None) -> None:
        self.pipeline.report_link(bus, trouble, time.monotonic())
        self._advance_at = 0.0
        self._wake_by(0.0)

    def link_is_busy(self) -> None:
        self._wake_by(time.monotonic() + self._poll_s)

    def frames_lost(self, bus: int) -> None:
        self.pipeline.excuse(bus, time.monotonic())

    def guarded(self, callback: Callable[[], None]) -> None:
        """The loop would only log a callback's exception. A bug must end the process."""
        try:
            with self.routing_lock:
                callback()
        except Exception as error:
            if not self.failure.done():
                self.failure.set_exception(error)

    def _turn(self) -> None:
        now, pipeline, self._timer_at = time.monotonic(), self.pipeline, float("inf")
        busy = [link for link in self._links.values() if link.is_busy]
        most = max([link.poll(now) for link in busy], default=0)
        self._poll_s = min(POLL_S, self._poll_s * min(POLL_FRAMES / (most + 1), 2))
        if not self.paused and (now >= self._advance_at or len(pipeline.queue) >= MOST_FRAMES):
            self._advance(now)
        if pipeline.client and now >= pipeline.client.next_wake:
            pipeline.route(NO_FRAMES, now)
        self._send(now)
        self._wake_by(now + self._poll_s if busy or self.paused else self._advance_at)

    def _advance(self, now: float) -> None:
        pipeline = self.pipeline
        for link in self._links.values():
            link.poll(now)
        if now >= self._count_drops_at:
            self._count_drops_at = now + STATS_S / 2
            for link in self._links.values():
                link.count_driver_drops()
        pipeline.payloads.unix_offset = time.time() - time.monotonic()
        pipeline.payloads.clock_synchronised = clock_synchronised()
        read_until = min([now, *(link.behind for link in self._links.values())])
        with self.routing_lock.released():
            step = pipeline.advance(read_until)
            self._hand_out(step)
        pace_s = pipeline.pace_s if pipeline.awake else ASLEEP_S
        self._advance_at = now if step.now < now else (now // pace_s + 1) * pace_s

    def _send(self, now: float) -> None:
        gateway, client = self.pipeline.gateway, self.pipeline.client
        if not gateway:
            return
        for bus in gateway.waiting:
            while now >= gateway.retry_at[bus]:
                try:
                    self._send_due(gateway, bus, now)
                    break
                except FrameError:
                    gateway.refused(bus)
        self._plan_retries(gateway, now)
        if client:
            self._wake_by(client.next_wake)

    def _send_due(self, gateway: "Gateway", bus: int, now: float) -> None:
        due = gateway.due(bus, now)
        port = self._links.get(bus) or self._udp[bus]
        count = port.send(due)
        if self._capture and count:
            self._capture.add_outgoing(bus, due[:count], time.time())
        unconfirmed = self.pipeline.client and isinstance(port, Link) and not port.confirms
        echoes = due[:count].copy() if unconfirmed and count else None
        gateway.sent(bus, count)
        if echoes is not None:
            echoes["flags"] |= OWN
            echoes["time"], echoes["bus"] = now, bus
            self.receive(echoes, now)

    def _plan_retries(self, gateway: "Gateway", now: float) -> None:
        for bus in gateway.waiting:
            self._wake_by(max(gateway.retry_at[bus], now + RETRY_S))

    def _read_datagrams(self, bus: int) -> None:
        now, pipeline = time.monotonic(), self.pipeline
        for datagram, peer in self._udp[bus].read():
            pipeline.receive_datagram(bus, datagram, peer, now)
            if self._capture:
                self._capture.add_datagram(bus, datagram, time.time(), sent=False)
            self._send(now)

    def _wake_by(self, when: float) -> None:
        if when < self._timer_at:
            self._timer.cancel()
            self._timer_at = when
            # The loop's timers count whole milliseconds, and must not come early.
            delay_s = max(when - time.monotonic(), 0) + 0.0005
            self._timer = self._loop.call_later(delay_s, self.guarded, self._turn)


def has_fast_path(pipeline: Pipeline, bus: int, capture: "Capture | None") -> bool:
    """A capture must see each frame that is sent, so with one the loop does all the routing."""
    return not capture and pipeline.routes_need_no_python(bus)
