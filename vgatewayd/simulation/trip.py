"""What the driver, the road and the weather ask of the vehicle."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vgatewayd.core.frames import Array
from vgatewayd.simulation.car import Car
from vgatewayd.simulation.series import STEP_S, spells, wander

KEY_ON_S = 1.5  # from the ignition to the starter
CRANK_S = 0.8
HALT_S = 40  # enough to stop from any speed
MEAN_TIME_TO_ERRAND_S = 2400


class RoadType(NamedTuple):
    slowest_kmh: float
    fastest_kmh: float
    leg_s: float  # how long one speed is held
    stop_chance: float  # after each leg


ROADS = (
    RoadType(5, 25, 10, 0.5),  # a jam
    RoadType(25, 60, 22, 0.4),  # a town
    RoadType(25, 60, 22, 0.4),
    RoadType(55, 100, 35, 0.08),  # the country
    RoadType(85, 140, 50, 0.0),  # a motorway
)


@dataclass(frozen=True)
class Trip:
    """Arrays hold a value for each step."""

    ignition: Array
    cranking: Array
    running: Array
    wanted_mps: Array
    grade: Array  # rise over run
    bend_mps2: Array  # the sideways pull at which the driver takes the road's bends
    wind_mps: Array
    ambient_c: Array
    headlamps: Array
    accessories_a: Array  # heater, radio and the like, which no signal reports
    mass_kg: float
    eagerness: float  # 0 for the calmest driver, 1 for the keenest
    warmth: float  # 0 for a cold start, 1 for a vehicle that has just been driven
    car: Car = field(default_factory=Car)


def plan_trip(
    random: Generator, steps: int, *, errands: bool, roads: Sequence[RoadType] = ROADS
) -> Trip:
    """A random trip. On an errand the vehicle parks, and the ignition goes off and on again."""
    wanted_mps = _wanted_speeds(random, steps, roads)
    ignition = np.ones(steps, bool)
    step = 0
    while (step := step + _steps(120 + random.exponential(MEAN_TIME_TO_ERRAND_S))) < steps:
        parked = _steps(random.uniform(20, 120))
        if errands:
            wanted_mps[step - _steps(HALT_S) : step + parked] = 0
            ignition[step : step + parked] = False
        step += parked
    index = np.arange(steps)
    key_on_s = (index - np.maximum.accumulate(np.where(ignition, 0, index))) * STEP_S
    running = key_on_s >= KEY_ON_S + CRANK_S
    return Trip(
        ignition=ignition,
        cranking=(key_on_s >= KEY_ON_S) & ~running,
        running=running,
        wanted_mps=np.where(key_on_s > 6, wanted_mps * (1 + 0.02 * wander(random, steps, 6)), 0),
        grade=random.uniform(0.005, 0.03) * wander(random, steps, 45),
        bend_mps2=wander(random, steps, 5) * np.abs(wander(random, steps, 20)),
        wind_mps=2 * wander(random, steps, 90),
        ambient_c=random.uniform(-8, 34) + 0.8 * wander(random, steps, 400),
        headlamps=spells(random, steps, 500) < 0.45,
        accessories_a=16 * spells(random, steps, 200),
        mass_kg=random.uniform(1400, 1750),
        eagerness=random.random(),
        warmth=float(np.clip(random.uniform(-0.6, 1.6), 0, 1)),
    )


def _wanted_speeds(random: Generator, steps: int, roads: Sequence[RoadType]) -> Array:
    speeds_kmh = np.zeros(steps)
    step = 0
    while step < steps:
        road = roads[int(random.integers(len(roads)))]
        for _ in range(random.integers(3, 9)):
            held = _steps(road.leg_s * random.uniform(0.5, 1.5))
            speeds_kmh[step : step + held] = random.uniform(road.slowest_kmh, road.fastest_kmh)
            step += held + _steps(random.uniform(8, 35)) * (random.random() < road.stop_chance)
    return speeds_kmh / 3.6


def _steps(seconds: float) -> int:
    return round(seconds / STEP_S)
