"""Round obstacles about the simulated vehicle, and what its range sensors make of them."""

import tomllib
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vgatewayd import DATA
from vgatewayd.assist.parking.geometry import clearance, in_view
from vgatewayd.config.parking import Parking, RangeSensor
from vgatewayd.core.frames import Array
from vgatewayd.signals.dbc import load_messages
from vgatewayd.simulation.drive import Drive
from vgatewayd.simulation.faults import Failure, SensorFault
from vgatewayd.simulation.series import STEP_S, Series
from vgatewayd.simulation.traffic import encode

CONFIG = DATA / "config" / "demo-parking.toml"
DBC = DATA / "dbc" / "demo-parking.dbc"

NO_ECHO_CM, FAULT_CM = 511.0, 511.5
LOST_ECHOES, GHOST_ECHOES = 0.1, 0.003  # their chances in one scan
RANGE_NOISE_M, RANGE_NOISE_SHARE = 0.015, 0.01
GHOST = -1

MOST_OBSTACLES = 5
RADII_M = (0.03, 0.3)
CLEARANCES_M = (0.15, 2.5)
LEAST_SPACING_M = 0.3
FASTEST_MPS = 0.4

BAY = {-5.3 + 0.35j: 0.06, -4.6 - 2j: 0.28, -3.4 + 2j: 0.2, -0.4 - 1.95j: 0.1, 3.9 + 0.9j: 0.25}
BAY_DEPTH_M, MANOEUVRE_S = 2.75, 26
FAULT = SensorFault(20, "RangeRearLeft.Distance1", Failure.SHORTED)

_messages = cache(load_messages)


class Scene(NamedTuple):
    centres: Array  # [step, obstacle], as x + iy from the body's centre
    radii_m: Array


class Scans(NamedTuple):
    """[step, echo], nearest first."""

    range_m: Array  # infinite without an echo
    angle_deg: Array
    source: Array  # the obstacle's index, or GHOST


@cache
def layout() -> Parking:
    return Parking.model_validate(tomllib.loads(CONFIG.read_text())["parking"])


def random_scene(random: Generator, steps: int) -> Scene:
    """Posts, bins and pillars anywhere about a vehicle that creeps forward or back."""
    body, wanted = layout(), random.integers(1, MOST_OBSTACLES + 1)
    travel_m = random.uniform(-FASTEST_MPS, FASTEST_MPS) * np.arange(1 - steps, 1) * STEP_S
    placed: dict[complex, float] = {}
    while len(placed) < wanted:
        centre, radius_m = complex(*random.uniform(-5, 5, 2)), random.uniform(*RADII_M)
        clear_m = clearance(body, centre - travel_m).min() - radius_m
        spacings_m = [abs(centre - other) - radius_m - size for other, size in placed.items()]
        if CLEARANCES_M[0] < clear_m < CLEARANCES_M[1] and all(
            spacing_m > LEAST_SPACING_M for spacing_m in spacings_m
        ):
            placed[centre] = radius_m
    return Scene(np.array(list(placed)) - travel_m[:, None], np.array(list(placed.values())))


def in_sight(sensor: RangeSensor, scene: Scene) -> Array:
    """[step, obstacle]: whether it is in the sensor's view, with its middle behind no other."""
    seen = scene.centres - complex(sensor.x_m, sensor.y_m)
    others = seen[:, None, :] * np.exp(-1j * np.angle(seen))[:, :, None]
    between = (others.real > 0) & (np.abs(seen)[:, None, :] < np.abs(seen)[:, :, None])
    hidden = (between & (np.abs(others.imag) < scene.radii_m)).any(axis=2)
    return in_view(sensor, scene.centres, scene.radii_m) & ~hidden


def scan(
    random: Generator, sensor: RangeSensor, scene: Scene, ghosts: float = GHOST_ECHOES
) -> Scans:
    seen = scene.centres - complex(sensor.x_m, sensor.y_m)
    range_m = np.abs(seen) - scene.radii_m
    range_m = np.abs(random.normal(range_m, RANGE_NOISE_M + RANGE_NOISE_SHARE * np.abs(range_m)))
    angle_deg = np.angle(seen * np.exp(-1j * np.radians(sensor.heading_deg)), deg=True)
    angle_deg = random.normal(angle_deg, sensor.angle_error_deg)
    heard = in_sight(sensor, scene) & (random.random(seen.shape) > LOST_ECHOES)

    spare = (len(seen), len(sensor.distance))  # the room for ghosts also pads a short list
    heard = np.hstack([heard, random.random(spare) < ghosts / spare[1]])
    range_m = np.hstack([range_m, random.uniform(0.2, sensor.reach_m, spare)])
    angle_deg = np.hstack([angle_deg, random.uniform(-0.5, 0.5, spare) * sensor.sector_deg])
    range_m[~heard | (range_m > sensor.reach_m)] = np.inf
    nearest = np.argsort(range_m, axis=1)[:, : len(sensor.distance)]
    return Scans(
        np.take_along_axis(range_m, nearest, 1),
        np.take_along_axis(angle_deg, nearest, 1),
        np.where(nearest < len(scene.radii_m), nearest, GHOST),
    )


def range_readings(scans: list[Scans]) -> Series:
    """The signals that carry each sensor's scans."""
    readings: Series = {}
    for sensor, (range_m, angle_deg, _) in zip(layout().sensor, scans, strict=True):
        readings |= zip(sensor.distance, np.minimum(100 * range_m.T, NO_ECHO_CM), strict=True)
        readings |= zip(sensor.angle, (angle_deg * np.isfinite(range_m)).T, strict=False)
    return readings


def parking_drive(random: Generator, readings: Series) -> Drive:
    sending = np.ones(len(next(iter(readings.values()))), bool)
    streams = [encode(random, message, readings, sending) for message in _messages(DBC)]
    return Drive(len(sending) * STEP_S, streams, readings, alive={})


def simulate_parking(seed: int, duration_s: float) -> Drive:
    """The vehicle backs into a bay and leaves it, again and again. One sensor fails."""
    random = np.random.default_rng(seed)
    times = np.arange(0, duration_s, STEP_S)
    backed_m = BAY_DEPTH_M * np.sin(np.pi * times / MANOEUVRE_S) ** 2
    scene = Scene(np.array(list(BAY)) + backed_m[:, None], np.array(list(BAY.values())))
    readings = range_readings([scan(random, sensor, scene, 0) for sensor in layout().sensor])
    readings[FAULT.signal][times >= FAULT.onset_s] = FAULT_CM
    return parking_drive(random, readings)
