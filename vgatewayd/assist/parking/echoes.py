"""One range sensor's recent echoes, and whether the sensor is working."""

from collections import deque
from collections.abc import Mapping
from math import inf, nan

from vgatewayd.assist.parking.geometry import Sighting, sighting
from vgatewayd.config.parking import RangeSensor
from vgatewayd.core.errors import InputError
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.roles import plain_unit
from vgatewayd.signals.tables import NOT_AVAILABLE, VALID
from vgatewayd.signals.vehicle import require_signal

SCANS = 5  # This many scans are kept, so that a lost echo does not hide an obstacle.
STALE_S = 1.0
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}

Readings = Mapping[int, tuple[float, int]]  # the value and the status, by column


class Echoes:
    def __init__(self, index: int, sensor: RangeSensor, catalog: Catalog) -> None:
        place = f'[[parking.sensor]] "{sensor.name}"'
        self.sensor, self._index = sensor, index
        self.distances = [require_signal(catalog, name, place) for name in sensor.distance]
        self.angles = [require_signal(catalog, name, place) for name in sensor.angle]
        unit = sensor.unit or plain_unit(catalog.signals[self.distances[0]].unit)
        if unit not in METRES:
            raise InputError(
                f'{place}: the DBC gives {sensor.distance[0]} the unit "{unit}"; '
                f"set unit to one of {', '.join(METRES)}"
            )
        self._metres = METRES[unit]
        self._scans: list[deque[Sighting | None]] = [deque(maxlen=SCANS) for _ in self.distances]
        self._read_at = -inf
        self.is_faulty = False

    def hear(self, column: int, time: float, readings: Readings) -> None:
        """Take the new reading of one of its distances. A later echo may be "not available"."""
        echo = self.distances.index(column)
        value, status = readings[column]
        range_m = value * self._metres
        is_empty = self.sensor.no_echo is not None and abs(value - self.sensor.no_echo) < 1e-6
        if is_empty or (echo > 0 and status == NOT_AVAILABLE):
            range_m = inf
        elif status != VALID or range_m < 0:
            self._read_at = -inf
            return
        if echo == 0:
            self._read_at = time
        angle, status = (
            readings.get(self.angles[echo], (nan, VALID)) if self.angles else (nan, VALID)
        )
        seen = sighting(self._index, self.sensor, time, range_m, angle if status == VALID else nan)
        self._scans[echo].append(seen if range_m <= self.sensor.reach_m else None)

    def is_working(self, now: float) -> bool:
        return not self.is_faulty and now - self._read_at <= STALE_S

    def sightings(self, now: float) -> list[Sighting]:
        return [
            seen for scans in self._scans for seen in scans if seen and now - seen[1] <= STALE_S
        ]
