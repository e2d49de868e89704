"""The first half of the pipeline alone, for learning."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from vgatewayd.buses.logs.drives import read_drive
from vgatewayd.core.frames import NO_FRAMES
from vgatewayd.diagnosis.codes.listener import Listener
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.vehicle import Vehicle
from vgatewayd.signals.windows import WINDOW_S, Windows


def read_windows(log: Path, vehicle: Vehicle, catalog: Catalog) -> Iterator[Windows]:
    """A drive's windows, as the pipeline makes them with no model."""
    collector, now = Collector(catalog), 0.0
    listener = Listener(catalog, vehicle.directory.bus_names, lambda _: None, Counter())
    for heard, _ in read_drive(log, vehicle.config, Counter()):
        frames, now = listener.hear(heard)[0], float(heard["time"][-1])
        yield from (windows for windows, _ in collector.collect(frames, now))
    yield from (windows for windows, _ in collector.collect(NO_FRAMES, now + WINDOW_S))
