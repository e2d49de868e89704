"""Keeps one CAN bus open, and wakes as rarely as it can.

Waking costs more than reading. So a busy bus is read on the daemon's timer, and only a quiet one,
or an urgent frame, wakes the loop by itself. A bus with a fast path is
watched by that thread, and read here only for diagnosis or when the thread asks for it.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import Protocol

import structlog

from vgatewayd.buses.batch_socket import BatchSocket
from vgatewayd.buses.ports import Port, open_port, why_down
from vgatewayd.buses.routing_lock import CLOSED, RoutingLock
from vgatewayd.buses.socketcan import Doorbell, SocketCanPort
from vgatewayd.config.bus import Bus
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Frames


class Reader(Protocol):
    """Reads a socket in its own thread, and makes `bell` readable when frames wait."""

    @property
    def bell(self) -> int: ...

    def take(self) -> Frames: ...

    def silence(self) -> None: ...

    def stop(self) -> None: ...


StartFastPath = Callable[[BatchSocket, Doorbell | None], Reader]

REOPEN_S = 0.5
MOST_READS = 8  # One poll reads at most this often, so that no bus starves the others.

log = structlog.get_logger()


class Receiver(Protocol):
    routing_lock: RoutingLock

    def receive_routed(self, frames: Frames, now: float) -> None: ...

    def receive(self, frames: Frames, now: float) -> None: ...

    def link_changed(self, bus: int, trouble: str | None) -> None: ...

    def link_is_busy(self) -> None: ...

    def frames_lost(self, bus: int) -> None: ...

    def guarded(self, callback: Callable[[], None]) -> None: ...


class Link:
    def __init__(
        self, bus: Bus, index: int, drops: Counter[str], receiver: Receiver, port: Port | None
    ) -> None:
        """`port` is given if the bus is already open."""
        self.trouble: str | None = None  # why the bus is down
        self.is_busy = False  # A busy bus is read on the timer, and does not wake the loop.
        self.behind = inf  # While frames are left unread, this is the time of the last one read.
        # On other interfaces, a frame counts as confirmed once it is sent.
        self.confirms = bus.interface == "socketcan"
        self._bus, self._index, self._drops, self._receiver = bus, index, drops, receiver
        self._loop = asyncio.get_running_loop()
        self._port, self._has_warned = port, False
        self._doorbell: Doorbell | None = None
        self._urgent: Sequence[tuple[int, int]] = ()
        self._fast_path: Reader | None = None
        self._start_fast_path: StartFastPath | None = None
        self._reopening = self._loop.call_later(0, receiver.guarded, self._open)

    def serves(self, bus: Bus) -> bool:
        keys = "name", "options"
        return self.uses_channel_of(bus) and all(
            getattr(bus, key) == getattr(self._bus, key) for key in keys
        )

    def uses_channel_of(self, bus: Bus) -> bool:
        return (bus.interface, bus.channel) == (self._bus.interface, self._bus.channel)

    def set_urgent(
        self, filters: Sequence[tuple[int, int]], start_fast_path: StartFastPath | None = None
    ) -> None:
        """Set the SocketCAN filters of the IDs that must be read at once, and any fast path for
        them.
        """
        self._urgent, self._start_fast_path = filters, start_fast_path
        self._remove_bells()
        if self._port:
            self._watch(self._port.fileno(), self._on_readable)
        if filters and isinstance(self._port, SocketCanPort):
            try:
                self._doorbell = Doorbell(self._bus.channel, filters)
            except OSError as error:
                self._lose(error)
        if start_fast_path and isinstance(self._port, BatchSocket):
            self._fast_path = start_fast_path(self._port, self._doorbell)
            self._watch(self._fast_path.bell, self._on_fast_path)
            self._loop.remove_reader(self._port.fileno())
            self.is_busy = False
        elif self._doorbell:
            self._watch(self._doorbell.socket.fileno(), self._on_doorbell)

    def poll(self, now: float) -> int:
        """Read what has come, and say how many frames that was."""
        count = self._read(now)
        if not count and self.is_busy and self._port:
            self.is_busy = False
            self._watch(self._port.fileno(), self._on_readable)
        return count

    def send(self, frames: Frames) -> int:
        try:
            return self._port.send(frames) if self._port and len(frames) else 0
        except PermissionError:
            self._warn_of_listen_only()
        except OSError as error:
            self._lose(error)
        return 0

    def count_driver_drops(self) -> None:
        if isinstance(self._port, SocketCanPort) and self._port.count_driver_drops():
            self._receiver.frames_lost(self._index)

    def close(self) -> None:
        self._reopening.cancel()
        self._remove_bells()
        if self._port:
            self._receiver.routing_lock.descriptors[self._index] = CLOSED
            self._loop.remove_reader(self._port.fileno())
            self._port.close()
        self._port, self.is_busy = None, False

    def reopen(self) -> None:
        self.close()
        self._reopening = self._loop.call_later(REOPEN_S, self._receiver.guarded, self._open)

    def _open(self) -> None:
        try:
            with self._receiver.routing_lock.released():  # An adapter may take seconds to answer.
                self._port = port = self._port or open_port(self._bus, self._index, self._drops)
        except OSError as error:
            self._lose(error)
        # A missing adapter's options can be checked only once it appears.
        except InputError as error:
            self._lose(OSError(str(error)))
        else:
            descriptor = CLOSED if port.listen_only else port.fileno()
            self._receiver.routing_lock.descriptors[self._index] = descriptor
            self._has_warned = False
            self._report(None)
            self.set_urgent(self._urgent, self._start_fast_path)

    def _warn_of_listen_only(self) -> None:
        if not self._has_warned:
            channel, self._has_warned = self._bus.channel, True
            log.error(
                f"{channel} is listen-only, so it is read but nothing is sent",
                bus=self._bus.name,
                mend=f"Run `ip link set {channel} down; ip link set {channel} up type can "
                "listen-only off`, and set ListenOnly=no in its file in /etc/systemd/network.",
            )

    def _read(self, now: float) -> int:
        self.behind, dropped = inf, self._drops["socket"]
        count = self._take_routed(now)
        for _ in range(MOST_READS):
            if not (port := self._port):
                break
            try:
                frames = port.read(now)
            except OSError as error:
                self._lose(error)
                break
            if len(frames):
                count += len(frames)
                self._receiver.receive(frames, now)
            if port.drained:
                break
        else:
            self.behind = float(frames["time"][-1]) if len(frames) else now
        if self._drops["socket"] != dropped:
            self._receiver.frames_lost(self._index)
        return count

    def _take_routed(self, now: float) -> int:
        if not self._fast_path or not len(frames := self._fast_path.take()):
            return 0
        self._receiver.receive_routed(frames, now)
        return len(frames)

    def _watch(self, descriptor: int, callback: Callable[[], None]) -> None:
        self._loop.add_reader(descriptor, self._receiver.guarded, callback)

    def _on_readable(self) -> None:
        self._read(time.monotonic())
        if self._port and (self._doorbell or not self._urgent):
            self._loop.remove_reader(self._port.fileno())
            self.is_busy = True
            self._receiver.link_is_busy()

    def _on_doorbell(self) -> None:
        if self._doorbell:
            self._doorbell.silence()
        self._read(time.monotonic())

    def _on_fast_path(self) -> None:
        if self._fast_path:
            self._fast_path.silence()
        self._read(time.monotonic())
        self._receiver.link_is_busy()

    def _lose(self, error: OSError) -> None:
        self.reopen()
        self._report(self.trouble or why_down(self._bus, error))

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            self._receiver.link_changed(self._index, trouble)

    def _remove_bells(self) -> None:
        if self._fast_path:
            self._take_routed(time.monotonic())
            self._loop.remove_reader(self._fast_path.bell)
            self._fast_path.stop()
        if self._doorbell:
            self._loop.remove_reader(self._doorbell.socket.fileno())
            self._doorbell.socket.close()
        self._fast_path = self._doorbell = None
