"""A log file as a drive: which bus each channel is, and a clock that never steps back."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from vgatewayd.buses.logs import read_log
from vgatewayd.config.bus import Bus
from vgatewayd.config.root import MAX_BUSES, Config, load_config
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Frames

ANY_CHANNEL = "any"  # as candump calls it
GLANCE_FRAMES = 5000  # This many frames show which channels a log has.
# A smaller step back is frames out of order. A larger one is the logger's clock being set.
CLOCK_STEP_S = 2.0


def log_config(dbcs: Sequence[Path], config_path: Path | None, logs: Sequence[Path] = ()) -> Config:
    """The config for reading logs. DBCs from the command line apply to every CAN bus.

    Without a config file, logs that have several channels get a bus for each, with the messages
    that are heard on it.
    """
    if config_path is None:
        channels = [len(_survey([log], GLANCE_FRAMES)) for log in logs]
        if max(channels, default=0) <= 1:
            return Config(bus=(Bus(name="can0", channel=ANY_CHANNEL, dbc=tuple(dbcs)),))
        found = sorted(_survey(logs, math.inf).items())
        return Config(bus=[Bus(name=c, channel=c, dbc=dbcs, ids=ids) for c, ids in found])
    config = load_config(config_path)
    buses = [
        bus.model_copy(update={"dbc": (*bus.dbc, *dbcs)}) if bus.is_can else bus
        for bus in config.bus
    ]
    return config.model_copy(update={"bus": tuple(buses)})


def read_frames(log: Path, config: Config, drops: Counter[str]) -> Iterator[Frames]:
    """A log's frames, as they are written."""
    return filter(len, read_log(log, _bus_finder(log, config), drops))


def read_drive(log: Path, config: Config, drops: Counter[str]) -> Iterator[tuple[Frames, float]]:
    """Frames in time order, each batch with what must be added to its times to give the log's."""
    written = reached = -math.inf
    offset = 0.0
    for frames in read_log(log, _bus_finder(log, config), drops, needs_times=True):
        steps = np.diff(frames["time"], prepend=written)
        written = frames["time"][-1]
        if count := np.count_nonzero(steps < 0):
            drops["time_stepped_back"] += int(count)
        starts = [0, *np.flatnonzero(steps[1:] < -CLOCK_STEP_S) + 1]
        for start, end in zip(starts, [*starts[1:], len(frames)], strict=True):
            times = frames["time"][start:end]
            if steps[start] < -CLOCK_STEP_S:
                offset = float(times[0] - reached)
            times[:] = np.maximum.accumulate(np.maximum(times - offset, reached))
            reached = times[-1]
            yield frames[start:end], offset


def _survey(logs: Sequence[Path], most_frames: float) -> dict[str, set[int]]:
    """The IDs on each channel."""
    ids: dict[str, set[int]] = {}

    def bus_of(channel: str) -> int | None:
        if len(ids) < MAX_BUSES:
            ids.setdefault(channel, set())
        return list(ids).index(channel) if channel in ids else None

    for log in logs:
        count = 0
        for frames in read_log(log, bus_of, Counter()):
            for bus, known in enumerate(ids.values()):
                known.update(np.unique(frames["id"][frames["bus"] == bus]).tolist())
            if (count := count + len(frames)) >= most_frames:
                break
    return ids


def _bus_finder(log: Path, config: Config) -> Callable[[str], int | None]:
    """A channel is the bus of that name or channel. A lone CAN bus also fits any other log."""
    buses = {index: bus for index, bus in enumerate(config.bus) if bus.is_can}
    known = {bus.channel: i for i, bus in buses.items()} | {bus.name: i for i, bus in buses.items()}
    if len(buses) == 1 and ANY_CHANNEL in known:
        return lambda _: known[ANY_CHANNEL]
    channels = _survey([log], GLANCE_FRAMES)
    if not channels or channels.keys() & known:
        return known.get
    if len(buses) == 1:
        return lambda _: next(iter(buses))
    raise InputError(
        f"{log}: none of its channels ({', '.join(channels)}) is in the config; "
        "give a bus one of them as its name or channel"
    )
