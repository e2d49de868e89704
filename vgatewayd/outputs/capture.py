"""A pcapng file of all buses and WAVE, for Wireshark."""

import asyncio
import threading
from collections import Counter
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, Self

import numpy as np
import structlog

from vgatewayd.config.bus import Bus
from vgatewayd.config.link import IEEE_1722_PORT
from vgatewayd.core.errors import InputError
from vgatewayd.core.files import open_private, start_of
from vgatewayd.core.frames import OWN, Frames
from vgatewayd.outputs import DEFAULT_CAPTURE_MB
from vgatewayd.pipeline.step import Step
from vgatewayd.protocols import ieee1722, pcapng
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.record import FrameError

MAX_BUFFERED = 32 * 2**20
WRITE_PERIOD_S = 0.5

_LINK_TYPES = {"flexray": pcapng.FLEXRAY, "most": pcapng.IPV4}
_WAVE = (pcapng.RADIOTAP, "WAVE")
log = structlog.get_logger()


class Capture:
    """The `add_` methods only fill a buffer. `run` or `flush` writes it."""

    def __init__(
        self,
        path: Path,
        buses: Sequence[Bus],
        drops: Counter[str],
        limit_mb: float = DEFAULT_CAPTURE_MB,
    ) -> None:
        self._path, self._drops = path, drops
        self._buses: Sequence[Bus] = ()
        self._buffer = bytearray()
        self._room = limit_mb * 2**20
        self._stopped_by = ""
        self._writing = threading.Lock()
        try:
            self._file = open(path, "wb", buffering=0, opener=open_private)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"{path}: cannot write the capture: {error.strerror}") from error
        self.set_buses(buses)
        self.flush()

    def set_buses(self, buses: Sequence[Bus]) -> None:
        """If the buses have changed, start a section: an interface for each, and one for WAVE."""
        if buses == self._buses:
            return
        self._buses, self._is_can = buses, np.array([bus.is_can for bus in buses])
        interfaces = [(_LINK_TYPES.get(bus.interface, pcapng.SOCKETCAN), bus.name) for bus in buses]
        interfaces.append(_WAVE)
        if any(bus.interface == "flexray" for bus in buses):
            interfaces.append((pcapng.IPV4, "unreadable FlexRay"))
            _as_flexray(ieee1722.Stream().encode([FlexRayFrame(1)])[0])  # Compile before traffic.
        if not self._stopped_by:
            blocks = pcapng.section() + b"".join(starmap(pcapng.interface, interfaces))
            self._buffer += blocks
            self._room -= len(blocks)

    def add_frames(self, frames: Frames, unix_offset: float = 0.0) -> None:
        """CAN frames as read. The echoes of our own are left out: `add_outgoing` had them."""
        frames = frames[(frames["flags"] & OWN == 0) & self._is_can[frames["bus"]]]
        self._add(pcapng.can_packets(frames, frames["time"] + unix_offset, False), len(frames))

    def add_outgoing(self, bus: int, batch: Any, unix_time: float) -> None:
        """What went out of the gateway's queue for a bus: frames, or datagrams."""
        if self._is_can[bus]:
            self._add(pcapng.can_packets(batch, unix_time, True), len(batch))
        else:
            for datagram in batch:
                self.add_datagram(bus, datagram, unix_time, sent=True)

    def add_datagram(self, bus: int, datagram: bytes, unix_time: float, sent: bool = False) -> None:
        """FlexRay appears as its frames. MOST has no link type, and appears as its datagrams."""
        is_flexray = self._buses[bus].interface == "flexray"
        packets = _as_flexray(datagram) if is_flexray and not self._stopped_by else []
        if not packets:
            bus = len(self._buses) + 1 if is_flexray else bus
            packets = [pcapng.as_udp(datagram, IEEE_1722_PORT)]
        for packet in packets:
            self._add(pcapng.packet(bus, unix_time, packet, sent), 1)

    def add_wave(self, psdu: bytes, rate_mbps: float, channel: int, unix_time: float) -> None:
        packet = pcapng.as_radiotap(psdu, rate_mbps, channel)
        self._add(pcapng.packet(len(self._buses), unix_time, packet, True), 1)

    def _add(self, blocks: bytes, packets: int) -> None:
        if blocks and not self._stopped_by and len(blocks) > self._room:
            self._stop("capture_full", "it has reached its size limit")
            fitting, count = pcapng.whole_blocks(blocks, self._room)
            self._buffer += fitting
            packets -= count
        if self._stopped_by or len(self._buffer) > MAX_BUFFERED:
            self._drops[self._stopped_by or "capture_slow_disk"] += packets
        else:
            self._buffer += blocks
            self._room -= len(blocks)

    def _stop(self, cause: str, reason: str | None) -> None:
        self._stopped_by = cause
        log.warning("The capture has stopped", file=str(self._path), reason=reason)

    def flush(self) -> None:
        """Write the buffer. One thread may do so while another adds to its end."""
        with self._writing:
            try:
                while self._buffer:
                    del self._buffer[: self._file.write(self._buffer[:])]
            except OSError as error:
                self._stop("capture_failed", error.strerror)
                self._buffer.clear()

    def take(self, step: Step) -> None:
        """Does nothing, since a step holds only the frames that diagnosis took, and holds them
        late.
        """

    async def run(self) -> None:
        while True:
            await asyncio.sleep(WRITE_PERIOD_S)
            if self._buffer:
                await asyncio.to_thread(self.flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
        self._file.close()


def is_our_capture(path: Path) -> bool:
    """Ours have a bare section header, and an interface for WAVE."""
    start = start_of(path)
    return start.startswith(pcapng.section()) and pcapng.interface(*_WAVE) in start


def _as_flexray(datagram: bytes) -> list[bytes]:
    """Its frames as packets, or none if it is corrupt."""
    try:
        units = ieee1722.decode(datagram)
    except FrameError:
        return []
    frames = [unit for unit in units if isinstance(unit, FlexRayFrame)]
    return [pcapng.as_flexray(frame.to_bytes(), on) for frame in frames for on in frame.channel]
