"""Reads logs into segments, through the same decoding, checks and windows as the daemon."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.readings import to_readings
from vgatewayd.learning.data.segments import Segment, unbroken
from vgatewayd.learning.models.rebound import RuleLearner
from vgatewayd.pipeline.windows import read_windows
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.vehicle import Vehicle
from vgatewayd.signals.windows import WINDOW_S, Windows
from vgatewayd.storage.exclusions import Exclusion

_NO_READING = np.nan, np.nan, np.inf  # as of a signal that has not been heard


@dataclass(frozen=True)
class Recording:
    """Its columns are the catalog's, as far as that had grown by the end of the log."""

    log: str
    ends: Array
    readings: Array
    is_healthy: Array  # [window]

    def segments(self, columns: Sequence[int], also: Array | bool = False) -> list[Segment]:
        """The healthy windows, and those that `also` marks."""
        readings = np.full((len(self.ends), len(columns), 3), np.nan, np.float32)
        for place, column in enumerate(columns):
            if column < self.readings.shape[1]:
                readings[:, place] = self.readings[:, column]
        is_kept = self.is_healthy | also
        kept = slice(None) if is_kept.all() else is_kept
        return list(unbroken(self.log, self.ends[kept], readings[kept]))

    @property
    def healthy_hours(self) -> float:
        return np.count_nonzero(self.is_healthy) * WINDOW_S / 3600


def read_recording(
    log: Path,
    vehicle: Vehicle,
    catalog: Catalog,
    exclusions: Sequence[Exclusion] = (),
    rules: RuleLearner | None = None,
) -> Recording:
    ends, healthy, tables = [np.zeros(0)], [np.zeros(0, bool)], []
    segments = [one for one in exclusions if not one.is_sensor_only]
    sensors = [
        (catalog.column(one.fault.name), one)
        for one in exclusions
        if one.is_sensor_only and catalog.knows(one.fault.name)
    ]
    for windows in read_windows(log, vehicle, catalog):
        is_healthy = np.ones(len(windows.ends), bool)
        is_left_out = np.zeros(windows.cells.shape, bool)
        for exclusion in segments:
            is_healthy &= ~_covered(exclusion, windows.ends)
        for column, exclusion in sensors:
            is_left_out[:, column] |= _covered(exclusion, windows.ends)
        ends.append(windows.ends)
        healthy.append(is_healthy)
        tables.append(to_readings(windows.cells))
        tables[-1][is_left_out] = _NO_READING
        if rules:
            kept = Windows(windows.ends[is_healthy], windows.cells[is_healthy])
            rules.add(kept, is_left_out[is_healthy])
    times = np.concatenate(ends)
    readings = np.full((len(times), len(catalog.signals), 3), np.nan, np.float32)
    end = len(times)
    while tables:  # Each is freed as soon as it is copied.
        table = tables.pop()
        readings[end - len(table) : end, : table.shape[1]] = table
        end -= len(table)
    return Recording(str(log), times, readings, np.concatenate(healthy))


def _covered(exclusion: Exclusion, ends: Array) -> Array:
    return (ends > exclusion.start) & (ends < exclusion.end + WINDOW_S)
