"""From readings to frames. Every message here has a 29-bit ID and 8 little-endian bytes."""

import gzip
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cantools.database import Message
from numpy.random import Generator

from vgatewayd.buses.logs.writing import candump_text
from vgatewayd.core.frames import EXTENDED, FRAME, Array, Frames
from vgatewayd.simulation.series import STEP_S, Series

BATCH_S = 30
JITTER_S = 0.0005
LOG_EPOCH_S = 1_700_000_000


class FrameSeries(NamedTuple):
    """Every frame of one ID."""

    can_id: int
    times: Array
    payloads: Array  # of uint64
    flags: int = EXTENDED


def identifier(priority: int, number: int, destination: int, source: int) -> int:
    """J1939's layout on its reserved data page, so that no standard parameter group is meant."""
    return priority << 26 | 1 << 25 | number << 16 | destination << 8 | source


def encode(random: Generator, message: Message, readings: Series, sending: Array) -> FrameSeries:
    """A message at its cycle time, through the steps in which its node is sending."""
    assert message.cycle_time
    period_s = message.cycle_time / 1000
    times = np.arange(random.uniform(0.1, 0.9) * period_s, len(sending) * STEP_S, period_s)
    times = times[sending[(times / STEP_S).astype(int)]]
    steps = (times / STEP_S).astype(int)
    payloads = np.zeros(len(times), "<u8")
    for signal in message.signals:
        raw = (readings[f"{message.name}.{signal.name}"][steps] - signal.offset) / signal.scale
        bits = np.clip(np.rint(raw), 0, 2**signal.length - 1).astype("<u8")
        payloads |= bits << np.uint64(signal.start)
    return FrameSeries(message.frame_id, times + random.uniform(0, JITTER_S, len(times)), payloads)


def merge(streams: Sequence[FrameSeries], duration_s: float) -> Iterator[Frames]:
    """The streams' frames in time order, `BATCH_S` at a time."""
    ids = np.array([stream.can_id for stream in streams])
    flags = np.array([stream.flags for stream in streams])
    for start_s in np.arange(0, duration_s, BATCH_S):
        span = (start_s, min(start_s + BATCH_S, duration_s))
        cuts = [(stream, slice(*np.searchsorted(stream.times, span))) for stream in streams]
        times = np.concatenate([stream.times[cut] for stream, cut in cuts])
        payloads = np.concatenate([stream.payloads[cut] for stream, cut in cuts])
        order = np.argsort(times, kind="stable")
        owner = np.repeat(np.arange(len(cuts)), [cut.stop - cut.start for _, cut in cuts])[order]
        frames = np.zeros(len(times), FRAME)
        frames["time"], frames["id"], frames["flags"] = times[order], ids[owner], flags[owner]
        frames["length"] = 8
        frames["data"][:, :8] = payloads[order].view(np.uint8).reshape(-1, 8)
        yield frames


def log_text(batches: Iterable[Frames], start_s: float = LOG_EPOCH_S) -> Iterator[bytes]:
    return (candump_text(frames, ["can0"], start_s) for frames in batches)


def write_log(batches: Iterable[Frames], path: Path, start_s: float = LOG_EPOCH_S) -> None:
    """A candump log of the channel `can0`, compressed if the name ends in `.gz`."""
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as log:
        log.writelines(log_text(batches, start_s))
