"""The simulated roads, and the paper's training and test cases on them.

Distances are metres. A place on a road is `along` its centre line and `across` it, left positive.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array

HALF_WIDTH = 4.0
SPACING = 0.5  # between the points of a centre line
BRIDGE_LENGTH = 40.0
_LEAD = 50.0  # before the first feature
_GAP = 55.0  # between features
_RUN_OUT = 80.0  # past the finish, so that the camera never sees the road end


class Case(NamedTuple):
    name: str
    title: str
    features: tuple[str, ...]  # `left` and `right` are solid obstacles; `low` can be driven over


TRAINING_CASES = (
    Case("TRC01", "Empty track", ()),
    Case("TRC02", "Solid obstacle on the right", ("right",)),
    Case("TRC03", "Low obstacle", ("low",)),
    Case("TRC04", "Solid obstacle on the left", ("left",)),
)
TEST_CASES = (
    Case("TC01", "Empty track", ()),
    Case("TC02", "Solid obstacle on the right", ("right",)),
    Case("TC03", "Low obstacle", ("low",)),
    Case("TC04", "Solid obstacle on the left", ("left",)),
    Case("TC05", "A row of low obstacles", ("low", "low", "low")),
    Case("TC06", "A row of solid obstacles", ("left", "right", "left")),
    Case("TC07", "Both kinds", ("right", "low", "left", "low", "right")),
    Case("TC08", "Unseen bridge", ("bridge",)),
    Case("TC09", "Unpaved turn-off", ("turn-off",)),
    Case("TC10", "Everything", ("left", "low", "bridge", "right", "turn-off")),
)


class RoadObstacle(NamedTuple):
    along: float
    across: float
    length: float
    width: float
    height: float
    solid: bool


@dataclass(frozen=True)
class Road:
    centre: Array  # [point], complex: x + iy
    heading: Array  # [point], radians
    finish: float
    obstacles: tuple[RoadObstacle, ...]
    bridges: tuple[float, ...]  # where each begins
    turn_offs: tuple[float, ...]  # where a dirt track goes straight on, and the road bends away
    seed: int  # It chooses the colours and textures.

    def direction(self, along: float | Array) -> Array:
        return np.exp(1j * np.interp(along / SPACING, np.arange(len(self.centre)), self.heading))

    def point(self, along: float | Array, across: float | Array = 0.0) -> Array:
        middle = np.interp(along / SPACING, np.arange(len(self.centre)), self.centre)
        return middle + 1j * across * self.direction(along)

    def locate(self, point: complex) -> tuple[float, float]:
        """How far along and across the road a point lies."""
        nearest = int(np.argmin(abs(self.centre - point)))
        offset = (point - self.centre[nearest]) * np.exp(-1j * self.heading[nearest])
        return nearest * SPACING + offset.real, offset.imag


def build_road(case: Case, random: np.random.Generator) -> Road:
    """A road of random bends, of 45 m radius or more, with the case's features on it."""
    finish = max(_LEAD + _GAP * len(case.features), 150.0 if not case.features else 0.0)
    along = np.arange(0, finish + _RUN_OUT, SPACING)
    knots = np.arange(0, along[-1] + 30, 30)
    bends = random.uniform(-1 / 45, 1 / 45, len(knots)) * (random.random(len(knots)) < 0.75)
    curvature = np.interp(along, knots, bends)
    obstacles, bridges, turn_offs = [], [], []
    for index, feature in enumerate(case.features):
        place = _LEAD + _GAP * index + random.uniform(-5, 5)
        if feature == "bridge":
            bridges.append(place - 10)
            curvature[(along > place - 10) & (along < place - 10 + BRIDGE_LENGTH)] = 0
        elif feature == "turn-off":
            turn_offs.append(place)
            curvature[(along > place) & (along < place + 35)] = random.choice([-1, 1]) / 50
        else:
            obstacles.append(_obstacle(feature, place, random))
    heading = np.cumsum(curvature) * SPACING
    centre = np.cumsum(np.exp(1j * heading)) * SPACING
    seed = int(random.integers(2**31))
    return Road(centre, heading, finish, tuple(obstacles), tuple(bridges), tuple(turn_offs), seed)


def _obstacle(feature: str, along: float, random: np.random.Generator) -> RoadObstacle:
    """Both kinds lie in the way of a car that keeps to the middle, and have the same paints."""
    length, width = random.uniform(1, 2), random.uniform(1.5, 2)
    if feature == "low":
        return RoadObstacle(along, random.uniform(-0.6, 0.6), length, width, 0.1, solid=False)
    across = random.uniform(1.0, 1.5) * (1 if feature == "left" else -1)
    return RoadObstacle(along, across, length, width, random.uniform(1.0, 1.6), solid=True)
