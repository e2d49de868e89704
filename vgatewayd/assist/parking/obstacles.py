"""Merges repeated sightings into one list of obstacles."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgatewayd.assist.parking.geometry import ANGLE_DEVIATIONS, LARGEST_RADIUS_M
from vgatewayd.assist.parking.network import (
    TYPICAL_RADIUS_M,
    near_pairs,
    sameness,
    trained_weights,
)
from vgatewayd.core.frames import Array

FEWEST_SIGHTINGS = 2  # A single one may be a ghost. It still counts for the warning.
SUREST_LOG_ODDS = 6.0
RANGE_ERROR_M, RADIUS_SPREAD_M, CREEP_MPS = 0.03, 0.08, 0.25
SMALLEST_RADIUS_M = 0.02
FIT_ROUNDS = 4

Grouping = Callable[[Array], Array]  # from sightings to a label for each


class TrackedObstacle(NamedTuple):
    centre: complex
    radius_m: float
    sensors: tuple[int, ...]


def group_by_network(sightings: Array) -> Array:
    """Join the two groups that are likeliest to be one, until no two are more likely than not."""
    first, second, inputs = near_pairs(sightings)
    odds = np.full((len(sightings), len(sightings)), -SUREST_LOG_ODDS)
    odds[first, second] = odds[second, first] = np.clip(
        sameness(trained_weights(), inputs), -SUREST_LOG_ODDS, SUREST_LOG_ODDS
    )
    np.fill_diagonal(odds, -np.inf)
    labels = np.arange(len(sightings))
    while True:
        kept, joined = np.unravel_index(np.argmax(odds), odds.shape)
        if odds[kept, joined] <= 0:
            return labels
        share = np.sum(labels == kept) / np.sum((labels == kept) | (labels == joined))
        odds[kept] = odds[:, kept] = share * odds[kept] + (1 - share) * odds[joined]
        odds[joined] = odds[:, joined] = -np.inf
        labels[labels == joined] = kept


def find_obstacles(sightings: Array, now: float, group: Grouping) -> list[TrackedObstacle]:
    if len(sightings) < FEWEST_SIGHTINGS:
        return []
    labels = group(sightings)
    groups = (sightings[labels == label] for label in np.unique(labels))
    return [_fit(members, now) for members in groups if len(members) >= FEWEST_SIGHTINGS]


def _fit(sightings: Array, now: float) -> TrackedObstacle:
    """The circle that best explains the sightings, while the vehicle creeps along its x axis.

    Gauss-Newton on x, y, the radius and the speed. Priors settle what the sightings leave open.
    """
    age_s, bearing_error = now - sightings["time"], sightings["spread"] / ANGLE_DEVIATIONS
    facing = np.exp(1j * sightings["bearing"])
    middles = sightings["origin"] + (sightings["range"] + TYPICAL_RADIUS_M) * facing
    start = np.average(middles, weights=bearing_error**-2)
    prior = np.array([start.real, start.imag, TYPICAL_RADIUS_M, 0])
    firmness = np.diag([1, 1, RADIUS_SPREAD_M**-2, CREEP_MPS**-2])
    estimate = prior
    for _ in range(FIT_ROUNDS):
        x, y, radius, speed = estimate
        seen = complex(x, y) + speed * age_s - sightings["origin"]
        away = np.maximum(np.abs(seen), SMALLEST_RADIUS_M)
        outward = seen / away / RANGE_ERROR_M
        around = 1j * seen / away**2 / bearing_error
        gradients = np.concatenate([outward, around])
        by_radius = np.repeat([-1 / RANGE_ERROR_M, 0], len(sightings))
        slopes = np.column_stack(
            [gradients.real, gradients.imag, by_radius, gradients.real * np.tile(age_s, 2)]
        )
        range_misses = (sightings["range"] + radius - away) / RANGE_ERROR_M
        misses = np.concatenate([range_misses, -np.angle(seen / facing) / bearing_error])
        pull = slopes.T @ misses + firmness @ (prior - estimate)
        estimate = estimate + np.linalg.solve(slopes.T @ slopes + firmness, pull)
    radius_m = float(np.clip(estimate[2], SMALLEST_RADIUS_M, 2 * LARGEST_RADIUS_M))
    return TrackedObstacle(
        complex(*estimate[:2]), radius_m, tuple(np.unique(sightings["sensor"]).tolist())
    )
