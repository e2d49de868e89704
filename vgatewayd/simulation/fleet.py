"""Sibling vehicles: cars of one type that differ within tolerance, each with its own driver."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from vgatewayd.simulation.car import Car
from vgatewayd.simulation.drive import database
from vgatewayd.simulation.trip import ROADS, RoadType

# The greatest errors of a sound sensor: its offset, in its unit, and the error of its gain. The
# first pattern that matches holds. Speeds are counted from teeth, and so have neither.
TOLERANCES = {
    "*Temp*": (1.5, 0),
    "TyrePressure.*": (5, 0),
    "*Pressure": (0, 0.02),
    "*Voltage": (0, 0.007),
    "*Current": (0, 0.02),
    "*.AirFlow": (0, 0.03),
    "*.FuelRate": (0, 0.03),
    "*Torque": (0, 0.04),
    "*.Throttle": (0.8, 0.01),
    "*.Angle": (1.5, 0),
    "*.YawRate": (0.3, 0.02),
    "*Acceleration": (0.1, 0.02),
    "*": (0, 0),
}


@dataclass(frozen=True)
class Sibling:
    car: Car
    mass_kg: float  # with its driver and what it always carries
    eagerness: float  # its driver's, on an average day
    roads: tuple[RoadType, ...]  # Those that its driver often takes are listed more than once.


def sibling(number: int) -> Sibling:
    random, nominal = np.random.default_rng(number), Car()
    offsets, gains = {}, {}
    for name in (f"{m.name}.{s.name}" for m in database().messages for s in m.signals):
        offset, gain = next(most for key, most in TOLERANCES.items() if fnmatchcase(name, key))
        offsets[name], gains[name] = (
            random.uniform(-offset, offset),
            1 + random.uniform(-gain, gain),
        )
    car = Car(
        tyre_size=random.uniform(0.975, 1.025),
        tyre_kpa=random.uniform(225, 245),
        thermostat_c=nominal.thermostat_c + random.uniform(-2, 2),
        regulator_v=nominal.regulator_v + random.uniform(-0.2, 0.2),
        gains=gains,
        offsets=offsets,
    )
    roads = (*ROADS, *[ROADS[random.integers(len(ROADS))]] * 3)
    return Sibling(car, random.uniform(1400, 1600), random.uniform(0.1, 0.9), roads)
