"""Drives the test cases in closed loop, and scores a driver by the paper's formula (2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vgatewayd.assist.steering.driving import Driver, TrackDrive, drive_together, start_drive
from vgatewayd.assist.steering.model import SteeringModel
from vgatewayd.assist.steering.pictures import crop
from vgatewayd.assist.steering.tracks import TEST_CASES, Case, build_road
from vgatewayd.core.frames import Array

_ROADS = 2  # keeps these roads apart from the training roads of any seed


class SteeringTrial(NamedTuple):
    case: Case
    drives: list[TrackDrive]

    @property
    def score(self) -> float:
        return float(np.mean([drive.outcome.score for drive in self.drives if drive.outcome]))


def try_case(case: Case, driver: Driver, starts: int, seed: int) -> SteeringTrial:
    """Each start has a road of its own, which is the same for every driver."""
    place = TEST_CASES.index(case)
    randoms = [np.random.default_rng([_ROADS, seed, place, start]) for start in range(starts)]
    drives = [start_drive(build_road(case, random), random) for random in randoms]
    drive_together(drives, driver)
    return SteeringTrial(case, drives)


def accuracy(trials: Sequence[SteeringTrial]) -> float:
    """(P + SR) / T: passes, and the recoveries' shares of obstacles, over the cases."""
    return float(np.mean([trial.score for trial in trials]))


def cloned_driver(model: SteeringModel) -> Driver:
    def steer(drives: Sequence[TrackDrive]) -> Array:
        views = [crop(drive.view(), model.header.design) for drive in drives]
        return model.curvatures(np.stack(views))

    return steer
