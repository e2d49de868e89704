"""The body, the sensors' sectors and their sightings. A point is the complex number x + iy."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from vgatewayd.config.parking import Parking, RangeSensor
from vgatewayd.core.frames import Array

ARC_POINTS = 13
ANGLE_DEVIATIONS = 2.5  # how far a measured angle is allowed to be wrong
OUTLINE_STEP_M = 0.05
LARGEST_RADIUS_M = 0.3  # Anything larger counts as several obstacles.

# One echo. Whatever made it lies on an arc about the sensor.
SIGHTING = np.dtype(
    [
        ("sensor", "i8"),
        ("time", "f8"),
        ("origin", "c16"),
        ("range", "f8"),
        ("bearing", "f8"),  # of the arc's middle, in radians
        ("spread", "f8"),  # half of the arc
    ]
)
Sighting = tuple[int, float, complex, float, float, float]


def sighting(
    index: int, sensor: RangeSensor, time: float, range_m: float, angle_deg: float
) -> Sighting:
    """Without an angle (NaN) within its sector, the arc spans the whole sector."""
    spread_deg = ANGLE_DEVIATIONS * sensor.angle_error_deg
    if not abs(angle_deg) <= sensor.sector_deg / 2 + spread_deg:
        angle_deg, spread_deg = 0, sensor.sector_deg / 2
    bearing = np.radians(sensor.heading_deg + (-angle_deg if sensor.clockwise else angle_deg))
    return index, time, complex(sensor.x_m, sensor.y_m), range_m, bearing, np.radians(spread_deg)


def arcs(sightings: Array, beyond_m: float) -> Array:
    """[sighting, point]: points along each arc, that much further from its sensor."""
    each = sightings[:, None]
    bearings = each["bearing"] + each["spread"] * np.linspace(-1, 1, ARC_POINTS)
    return each["origin"] + (each["range"] + beyond_m) * np.exp(1j * bearings)


def clearance(body: Parking, points: Array) -> Array:
    """The distance from the body."""
    return np.hypot(
        np.maximum(np.abs(points.real) - body.length_m / 2, 0),
        np.maximum(np.abs(points.imag) - body.width_m / 2, 0),
    )


def least_clearance(body: Parking, sightings: Array) -> Array:
    """For each sighting, the least distance from the body that its obstacle could have."""
    centres = arcs(sightings, LARGEST_RADIUS_M)
    return np.maximum(clearance(body, centres).min(axis=1) - LARGEST_RADIUS_M, 0)


def in_view(sensor: RangeSensor, points: Array, radius_m: Array | float = 0) -> Array:
    """Whether each point, or the circle about it, is within the sensor's sector and reach."""
    seen = (points - complex(sensor.x_m, sensor.y_m)) * np.exp(-1j * np.radians(sensor.heading_deg))
    in_sector = np.abs(np.angle(seen, deg=True)) <= sensor.sector_deg / 2
    return in_sector & (np.abs(seen) - radius_m <= sensor.reach_m)


def blind_gaps(body: Parking, working: Sequence[RangeSensor]) -> list[Array]:
    """The pieces of the outline, at the warning distance, that no working sensor sees."""
    outline = _outline(body)
    seen = np.zeros(len(outline), bool)
    for sensor in working:
        seen |= in_view(sensor, outline)
    order = np.roll(np.arange(len(outline)), -np.argmax(seen))  # so that no gap is cut in two
    return [outline[list(run)] for is_seen, run in groupby(order, seen.__getitem__) if not is_seen]


def _outline(body: Parking) -> Array:
    """Points at the warning distance, anticlockwise about the body."""
    corners = [
        complex(x * body.length_m / 2, y * body.width_m / 2)
        for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1))
    ]
    pieces = []
    for quarter in range(4):
        corner, side = corners[quarter], corners[quarter + 1] - corners[quarter]
        turn = np.arange(0, np.pi / 2, OUTLINE_STEP_M / body.warn_m) + quarter * np.pi / 2
        along = np.arange(0, 1, OUTLINE_STEP_M / abs(side))
        pieces.append(corner + body.warn_m * np.exp(1j * turn))
        pieces.append(corner + body.warn_m * 1j ** (quarter + 1) + side * along)
    return np.concatenate(pieces)
