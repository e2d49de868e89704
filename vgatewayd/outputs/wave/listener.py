"""The receiving end of WAVE: records from a UDP port or from a capture."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import structlog

from vgatewayd.buses.udp import listen
from vgatewayd.config.wave import WAVE_PORT
from vgatewayd.core.errors import InputError
from vgatewayd.protocols import pcapng, wave
from vgatewayd.protocols.record import FrameError
from vgatewayd.protocols.wave_record import RecordAssembler, read_piece

PATIENCE_S = 2.0  # for a record's missing pieces

log = structlog.get_logger()
Records = Iterator[dict[str, Any]]


class _Receiver(RecordAssembler):
    def __init__(self) -> None:
        super().__init__()
        self.drops: Counter[str] = Counter()

    def hear(self, unwrap: Callable[[bytes], bytes], data: bytes) -> Records:
        try:
            yield from self.add(read_piece(unwrap(data)))
        except FrameError as error:
            self.drops[error.cause] += 1
            if self.drops[error.cause].bit_count() == 1:  # at 1, 2, 4, 8 ...
                log.warning("Passed over", cause=error.cause, count=self.drops[error.cause])


def from_port(host: str, port: int) -> Records:
    address, receiver = f"[{host}]:{port}" if ":" in host else f"{host}:{port}", _Receiver()
    try:
        listener = listen(address, WAVE_PORT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot listen on {address}: {error}; try another --port or --host"
        ) from error
    with listener:
        log.info("Listening", address=address)
        listener.settimeout(PATIENCE_S)
        while True:
            try:
                datagram = listener.recv(2**16)
            except TimeoutError:
                yield from receiver.flush()
            else:
                yield from receiver.hear(wave.read_datagram, datagram)


def from_capture(path: Path) -> Records:
    receiver, heard = _Receiver(), False
    try:
        with path.open("rb") as file:
            for link_type, packet in pcapng.read_packets(file):
                if link_type == pcapng.RADIOTAP:
                    yield from receiver.hear(_from_air, packet)
                elif link_type == pcapng.ETHERNET and packet[12:14] == wave.ETHERTYPE.to_bytes(2):
                    yield from receiver.hear(_from_ethernet, packet)
                else:
                    continue
                heard = True
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except FrameError as error:
        if error.cause == "capture_unknown_format":
            raise InputError(
                f"{path}: is no pcapng or pcap file; make one with --capture"
            ) from error
        log.warning("The capture is cut short or damaged from here on", file=str(path))
    yield from receiver.flush()
    if not heard:
        log.warning("The capture holds no WAVE frames", file=str(path))


def _from_air(packet: bytes) -> bytes:
    return wave.read_wsm(wave.read_psdu(*pcapng.read_radiotap(packet)))[1]


def _from_ethernet(packet: bytes) -> bytes:
    return wave.read_wsm(packet[14:])[1]
