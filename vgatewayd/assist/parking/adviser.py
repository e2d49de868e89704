"""From decoded range signals to messages on the topic `parking`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import merge
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np

from vgatewayd.assist.parking.echoes import Echoes
from vgatewayd.assist.parking.geometry import SIGHTING, blind_gaps, clearance, least_clearance
from vgatewayd.assist.parking.obstacles import (
    Grouping,
    TrackedObstacle,
    find_obstacles,
    group_by_network,
)
from vgatewayd.config.parking import Parking
from vgatewayd.core.frames import Array, Frames
from vgatewayd.core.verdicts import SCHEMA, Message
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.windows import FAULTY, Windows

UPDATE_S = 0.2
HEARTBEAT_S = 2.0
MARGIN_M = 0.15  # It allows for noise, and for the distance travelled since the echo.
PLACEMENT = {"name", "x_m", "y_m", "heading_deg", "sector_deg", "reach_m"}


class ParkingAdviser:
    """It decides at the times of frames and of windows' ends, so batching changes nothing."""

    def __init__(self, body: Parking, catalog: Catalog, group: Grouping = group_by_network) -> None:
        self._body, self._group = body, group
        self._sensors = [Echoes(index, sensor, catalog) for index, sensor in enumerate(body.sensor)]
        self._listeners = defaultdict(list)
        for sensor in self._sensors:
            for column in sensor.distances:
                self._listeners[column].append(sensor)
        self._columns = [column for s in self._sensors for column in s.distances + s.angles]
        self._readings: dict[int, tuple[float, int]] = {}
        self._updated_at = self._published_at = -inf
        self._published: dict[str, Any] = {}
        group(np.zeros(1, SIGHTING))  # Compile now, and not at the first obstacle.

    def advise(
        self, frames: Frames, samples: Array, windows: Sequence[Windows], unix_offset: float = 0.0
    ) -> list[Message]:
        """Take one step's frames, their samples, and the windows that the step closed."""
        messages = []
        for time in self._follow(frames, samples, windows):
            if time - self._updated_at < UPDATE_S:
                continue
            self._updated_at, view = time, self.view(time)
            if view != self._published or time - self._published_at >= HEARTBEAT_S:
                self._published, self._published_at = view, time
                stamp = {"schema": SCHEMA, "time": round(time + unix_offset, 3)}
                messages.append(Message("parking", stamp | view))
        return messages

    def view(self, now: float) -> dict[str, Any]:
        """The payload. The warning uses every sighting, so it does not depend on the network."""
        body = self._body
        working = tuple(sensor.is_working(now) for sensor in self._sensors)
        believed = (sensor for sensor, works in zip(self._sensors, working, strict=True) if works)
        sightings = np.array([seen for s in believed for seen in s.sightings(now)], SIGHTING)
        near = least_clearance(body, sightings) <= body.warn_m + MARGIN_M
        warned_by = set(sightings["sensor"][near].tolist())
        states = [
            "warning" if index in warned_by else "clear" if works else "blind"
            for index, works in enumerate(working)
        ]
        obstacles = map(self._describe, find_obstacles(sightings, now, self._group))
        return {
            "state": "warning" if warned_by else "clear" if all(working) else "blind",
            "warning": bool(warned_by),
            "obstacles": sorted(obstacles, key=itemgetter("distance_m")),
            "sensors": [
                sensor.model_dump(include=PLACEMENT) | {"state": state}
                for sensor, state in zip(body.sensor, states, strict=True)
            ],
            "gaps": _gaps(body, working),
            "body": body.model_dump(exclude={"sensor"}),
        }

    def _follow(
        self, frames: Frames, samples: Array, windows: Sequence[Windows]
    ) -> Iterator[float]:
        """Take windows and frames in time order, and give the time of each."""
        ours = samples[np.isin(samples["signal"], self._columns)]
        rows = groupby(ours[["frame", "signal", "value", "status"]].tolist(), itemgetter(0))
        arrivals = ((float(frames["time"][frame]), list(heard)) for frame, heard in rows)
        ends = (
            end
            for table in windows
            for end in zip(table.ends.tolist(), table.cells["state"], strict=True)
        )
        for time, news in merge(ends, arrivals, key=itemgetter(0)):
            if isinstance(news, list):
                self._hear(time, news)
            else:
                for sensor in self._sensors:
                    sensor.is_faulty = FAULTY in news[sensor.distances + sensor.angles]
            yield time

    def _hear(self, time: float, rows: list[tuple[int, int, float, int]]) -> None:
        self._readings |= {column: (value, status) for _, column, value, status in rows}
        for _, column, _, _ in rows:
            for sensor in self._listeners[column]:
                sensor.hear(column, time, self._readings)

    def _describe(self, obstacle: TrackedObstacle) -> dict[str, Any]:
        distance_m = clearance(self._body, np.array(obstacle.centre)).item() - obstacle.radius_m
        return {
            "x_m": round(obstacle.centre.real, 2),
            "y_m": round(obstacle.centre.imag, 2),
            "size_m": round(2 * obstacle.radius_m, 2),
            "distance_m": round(max(distance_m, 0.0), 2),
            "sensors": [self._body.sensor[index].name for index in obstacle.sensors],
        }


@lru_cache(maxsize=16)
def _gaps(body: Parking, working: tuple[bool, ...]) -> list[list[list[float]]]:
    """Each gap as a line through every fifth of its points."""
    sensors = [sensor for sensor, works in zip(body.sensor, working, strict=True) if works]
    lines = (np.append(gap[::5], gap[-1]) for gap in blind_gaps(body, sensors))
    return [np.column_stack([line.real, line.imag]).round(2).tolist() for line in lines]
