import cmath
from dataclasses import replace

import numpy as np
import pytest

from vgatewayd.assist.steering.camera import WIDTH, Camera
from vgatewayd.assist.steering.driving import (
    DriveOutcome,
    TrackDrive,
    always_straight,
    drive_together,
    expert,
)
from vgatewayd.assist.steering.evaluation import SteeringTrial, accuracy, try_case
from vgatewayd.assist.steering.tracks import TEST_CASES, Road, RoadObstacle

SOLID = RoadObstacle(50, 1.2, 1.5, 1.8, 1.4, solid=True)
LOW = RoadObstacle(50, 0, 1.5, 1.8, 0.1, solid=False)


def straight_road(*obstacles, bridges=()):
    return Road(np.arange(500) * 0.5 + 0j, np.zeros(500), 160, obstacles, bridges, (), 0)


def follow(road, along, across):
    """The outcome of keeping to a line through these places."""

    def driver(drives):
        ahead = drives[0].along + 6
        target = complex(ahead, np.interp(ahead, along, across)) - drives[0].position
        return [2 * (target / cmath.rect(1, drives[0].heading)).imag / abs(target) ** 2]

    drive = TrackDrive(road, 10, 0j, 0)
    drive_together([drive], driver)
    return drive.outcome


def test_the_expert_passes_every_case_and_going_straight_next_to_none():
    assert accuracy([try_case(case, expert, 3, seed=0) for case in TEST_CASES]) == 1
    assert accuracy([try_case(case, always_straight, 3, seed=0) for case in TEST_CASES]) < 0.1


@pytest.mark.parametrize(
    ("road", "across", "outcome"),
    [
        (straight_road(SOLID), 0, (0, "hit an obstacle")),
        (straight_road(SOLID), -2, (1, "passed")),
        (straight_road(LOW), 0, (1, "passed")),
        (straight_road(LOW, LOW._replace(along=120)), 2, (0.5, "swerved")),
        (straight_road(SOLID, LOW._replace(along=120)), -5, (0.5, "left the road and recovered")),
        (straight_road(), 5, (0, "left the road and recovered")),
        (straight_road(bridges=(40,)), 3.5, (0, "hit the bridge")),
        (straight_road(), 14, (0, "lost the road")),
    ],
)
def test_a_drive_is_judged_by_its_line_at_50_m(road, across, outcome):
    assert follow(road, [5, 40, 60, 95], [0, across, across, 0]) == outcome


def test_the_papers_worked_score():
    drive = TrackDrive(straight_road(), 10, 0j, 0)
    scores = [1] * 8 + [1 / 3, 2 / 5]
    trials = [
        SteeringTrial(TEST_CASES[0], [replace(drive, outcome=DriveOutcome(s, ""))]) for s in scores
    ]
    assert accuracy(trials) == pytest.approx(0.8733, abs=1e-4)


def test_an_obstacle_on_the_left_is_seen_on_the_left_and_taller_if_solid():
    def covered(obstacle):
        views = [Camera(straight_road(*each)).view(40 + 0j, 0) for each in ([], [obstacle])]
        return np.nonzero((views[0] != views[1]).any(axis=2))

    rows, columns = covered(SOLID)
    assert columns.max() < WIDTH / 2
    assert np.ptp(rows) > 2 * np.ptp(covered(LOW)[0])
