"""Plays a drive on a live bus."""

import errno
import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from vgatewayd.buses.kernel_frames import CANFD_MTU, from_kernel_bytes, to_kernel_bytes
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import NO_FRAMES, Frames
from vgatewayd.simulation.drive import Drive
from vgatewayd.simulation.ecus import Ecus

TICK_S = 0.005


class Player:
    """`divert` may send some of the frames another way, and returns the rest."""

    def __init__(
        self,
        drive: Drive,
        speed: float = 1.0,
        divert: Callable[[Frames], Frames] = lambda frames: frames,
    ) -> None:
        self.time_s = 0.0
        self._duration_s, self._speed, self._divert = drive.duration_s, speed, divert
        self._ecus = Ecus(drive)
        self._batches = drive.batches()
        self._waiting = NO_FRAMES
        # Compile now, so that the first frames and the first answer are not late.
        to_kernel_bytes(from_kernel_bytes([]))

    def play(self, bus: socket.socket) -> None:
        """Go on to the drive's end. Raises `ConnectionError` if the other side leaves."""
        started = time.monotonic() - self.time_s / self._speed
        while self.time_s < self._duration_s:
            heard = _hear(bus)
            self.time_s = (time.monotonic() - started) * self._speed
            _send(bus, self._ecus.answer(heard, self.time_s))
            for frames in self._due():
                _send(bus, self._divert(frames))

    def serve(self, listener: socket.socket) -> None:
        """Play to whoever connects. The drive pauses while nobody is connected."""
        while self.time_s < self._duration_s:
            with listener.accept()[0] as connection, suppress(ConnectionError):
                self.play(connection)

    def _due(self) -> Iterator[Frames]:
        while True:
            count = np.searchsorted(self._waiting["time"], self.time_s)
            due, self._waiting = self._waiting[:count], self._waiting[count:]
            if count:
                yield due
            if len(self._waiting) or (batch := next(self._batches, None)) is None:
                return
            self._waiting = batch


def _hear(bus: socket.socket) -> Frames:
    messages: list[bytes] = []
    while len(messages) < 256 and select.select([bus], [], [], 0 if messages else TICK_S)[0]:
        if not (message := bus.recv(CANFD_MTU)):
            raise ConnectionResetError
        messages.append(message)
    return from_kernel_bytes(messages) if messages else NO_FRAMES


def _send(bus: socket.socket, frames: Frames) -> None:
    for message in to_kernel_bytes(frames) if len(frames) else ():
        while not _accepted(bus, message):
            time.sleep(TICK_S)


def _accepted(bus: socket.socket, message: bytes) -> bool:
    """A CAN controller whose queue is full refuses a frame, where other sockets would block."""
    try:
        bus.send(message)
    except OSError as error:
        if error.errno != errno.ENOBUFS:
            raise
        return False
    return True


@contextmanager
def listen(path: Path) -> Iterator[socket.socket]:
    """The listening end of a `socket` bus."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        try:
            if _is_abandoned(path):
                path.unlink()
            listener.bind(str(path))
        except OSError as error:
            raise InputError(
                f"{path}: cannot listen there ({error.strerror or error}); "
                "give a short path, not yet in use, in a folder that exists"
            ) from error
        listener.listen(1)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _is_abandoned(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as trial:
        return path.is_socket() and trial.connect_ex(str(path)) == errno.ECONNREFUSED


@contextmanager
def open_socketcan(channel: str) -> Iterator[socket.socket]:
    try:
        bus = socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW)
    except OSError as error:
        raise InputError(
            f"{channel}: this kernel has no CAN; use --interface socket, with a path as the channel"
        ) from error
    with bus:
        try:
            bus.bind((channel,))
            yield bus
        except OSError as error:
            raise InputError(
                f"{channel}: {error.strerror or error}; a virtual bus is made with "
                f"`ip link add {channel} type vcan` and `ip link set {channel} up`"
            ) from error
