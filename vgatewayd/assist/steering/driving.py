"""A car on a simulated road, the driver that is cloned, and the paper's score of a drive."""

import cmath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vgatewayd.assist.steering.camera import Camera
from vgatewayd.assist.steering.tracks import BRIDGE_LENGTH, HALF_WIDTH, Road, RoadObstacle
from vgatewayd.core.frames import Array

STEP_S = 0.1
LOOK_AHEAD_M = 10.0
_CAR_WIDTH = 1.8
_CAR_LENGTH = 4.2
_NOSE = 1.5  # ahead of the camera
_FULL_LOCK = 0.15  # 1/m
_LOST = 12.0  # metres from the centre line
_SWERVE = 1.0  # Farther from the middle than this, the car has steered round a low obstacle.
_PASSING_LINE = 2.0


class DriveOutcome(NamedTuple):
    score: float  # 1 for a pass; for a recovery, the share of obstacles dealt with; else 0
    verdict: str


@dataclass
class TrackDrive:
    road: Road
    speed_mps: float
    position: complex  # of the camera
    heading: float
    along: float = 0.0
    across: float = 0.0
    path: list[tuple[float, float]] = field(default_factory=list)  # along and across
    left_the_road: bool = False
    missed: set[RoadObstacle] = field(default_factory=set)
    outcome: DriveOutcome | None = None
    _camera: Camera | None = None  # Its map is large, so it is freed when the drive ends.

    def view(self) -> Array:
        self._camera = self._camera or Camera(self.road)
        return self._camera.view(self.position, self.heading)

    def step(self, curvature: float) -> None:
        distance = self.speed_mps * STEP_S
        turn = min(max(curvature, -_FULL_LOCK), _FULL_LOCK) * distance
        self.position += cmath.rect(distance, self.heading + turn / 2)
        self.heading += turn
        self.along, self.across = self.road.locate(self.position)
        self.path.append((self.along, self.across))
        self.outcome = self._outcome_so_far()
        if self.outcome:
            self._camera = None

    def _outcome_so_far(self) -> DriveOutcome | None:
        road = self.road
        off_road = abs(self.across) + _CAR_WIDTH / 2 > HALF_WIDTH
        self.left_the_road |= off_road
        if off_road and any(0 < self.along - start < BRIDGE_LENGTH for start in road.bridges):
            return DriveOutcome(0, "hit the bridge")
        for obstacle in road.obstacles:
            if abs(self.along - obstacle.along) < _CAR_LENGTH:
                if obstacle.solid and self._touches(obstacle):
                    return DriveOutcome(0, "hit an obstacle")
                if off_road or (not obstacle.solid and abs(self.across) > _SWERVE):
                    self.missed.add(obstacle)
        if abs(self.across) > _LOST or len(self.path) * self.speed_mps * STEP_S > 2 * road.finish:
            return DriveOutcome(0, "lost the road")
        if self.along < road.finish:
            return None
        if off_road:
            return DriveOutcome(0, "ended off the road")
        if not self.left_the_road and not self.missed:
            return DriveOutcome(1, "passed")
        share = 1 - len(self.missed) / len(road.obstacles) if road.obstacles else 0
        return DriveOutcome(
            share, "left the road and recovered" if self.left_the_road else "swerved"
        )

    def _touches(self, obstacle: RoadObstacle) -> bool:
        """Whether a point of the car's outline is in the obstacle, which is at least 1 m a side."""
        lengthwise = np.linspace(_NOSE - _CAR_LENGTH, _NOSE, 10)[:, None]
        body = (lengthwise + 1j * np.linspace(-0.5, 0.5, 4) * _CAR_WIDTH) * cmath.rect(
            1, self.heading
        )
        body += self.position - self.road.point(obstacle.along, obstacle.across)
        body /= self.road.direction(obstacle.along)
        inside = (abs(body.real) < obstacle.length / 2) & (abs(body.imag) < obstacle.width / 2)
        return bool(inside.any())


Driver = Callable[[Sequence[TrackDrive]], Sequence[float] | Array]


def start_drive(road: Road, random: np.random.Generator) -> TrackDrive:
    """A start up to 1.5 m off the middle and 6° askew, at 8 to 12 m/s."""
    position = complex(road.point(5.0, random.uniform(-1.5, 1.5)))
    heading = cmath.phase(road.direction(5.0)) + random.uniform(-0.1, 0.1)
    speed_mps = random.uniform(8, 12)
    return TrackDrive(road, speed_mps, position, heading, *road.locate(position))


def drive_together(drives: Sequence[TrackDrive], driver: Driver) -> None:
    """Drive all to their ends in lockstep, so that a network sees their pictures as one batch."""
    while going := [drive for drive in drives if drive.outcome is None]:
        for drive, curvature in zip(going, driver(going), strict=True):
            drive.step(float(curvature))


def expert_curvature(drive: TrackDrive) -> float:
    """Pure pursuit of the middle of the road, or of a line past the next solid obstacle."""
    line = 0.0
    for obstacle in drive.road.obstacles:
        if obstacle.solid:
            share = np.interp(obstacle.along - drive.along, [-2, 1, 16, 28], [0, 1, 1, 0])
            line -= np.sign(obstacle.across) * _PASSING_LINE * share
    target = drive.road.point(drive.along + LOOK_AHEAD_M, line) - drive.position
    target /= cmath.rect(1, drive.heading)
    return float(2 * target.imag / abs(target) ** 2)


def expert(drives: Sequence[TrackDrive]) -> list[float]:
    return [expert_curvature(drive) for drive in drives]


def always_straight(drives: Sequence[TrackDrive]) -> list[float]:
    return [0.0] * len(drives)
