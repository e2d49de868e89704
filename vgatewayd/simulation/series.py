"""Time series on the simulator's one grid."""

from itertools import accumulate

import numpy as np
from numpy.random import Generator

from vgatewayd.core.frames import Array

STEP_S = 0.1

Series = dict[str, Array]  # by `Message.Signal`


def lag(target: Array, time_constant_s: float, start: float | None = None) -> Array:
    """A first-order lag, as of a mass that warms toward a temperature."""
    share = 1 - np.exp(-STEP_S / time_constant_s).item()
    first = target[0].item() if start is None else start
    followed = accumulate(target[1:].tolist(), lambda y, x: y + share * (x - y), initial=first)
    return np.fromiter(followed, float, len(target))


def wander(random: Generator, steps: int, period_s: float) -> Array:
    """Smooth noise with a standard deviation near 1, and a new direction in each period."""
    position = np.arange(steps) * STEP_S / period_s + random.random()
    knot = position.astype(int)
    knots = random.standard_normal(knot[-1] + 2)
    blend = (1 - np.cos(np.pi * (position - knot))) / 2
    return knots[knot] * (1 - blend) + knots[knot + 1] * blend


def spells(random: Generator, steps: int, mean_s: float) -> Array:
    """A level in 0..1 that is drawn anew at random moments."""
    spell = np.cumsum(random.random(steps) < STEP_S / mean_s)
    return random.random(spell[-1] + 1)[spell]
