"""Pairs a drive's pictures with how the driver steered, by the CAN log of the same drive."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vgatewayd.assist.steering.controls import FRESH_S, find_controls
from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.pictures import crop, read_folder, read_video
from vgatewayd.buses.logs.drives import read_frames
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array
from vgatewayd.signals.decode import Decoder
from vgatewayd.signals.tables import VALID
from vgatewayd.signals.vehicle import Vehicle

FEWEST_PICTURES = 100
_MOST_PICTURES = 30_000  # 1.2 GB. A longer drive's pictures are taken farther apart.
_LEAST_INTERVAL_S = 0.09  # Closer pictures are near copies.
_SLOWEST_MPS = 2.0  # Pictures of parking or waiting do not show how to follow a road.


class Series(NamedTuple):
    times: Array
    values: Array

    def at(self, time: float) -> float:
        """The value between two samples; NaN where they are far apart or there are none."""
        after = max(1, int(np.searchsorted(self.times, time)))
        times = self.times[after - 1 : after + 1]
        if not times[0] <= time <= times[-1] <= times[0] + 2 * FRESH_S:
            return np.nan
        return float(np.interp(time, times, self.values[after - 1 : after + 1]))


class DriverSteering(NamedTuple):
    start: float  # the time of the log's first frame
    degrees: Series
    speed_mps: Series


class TrainingSet(NamedTuple):
    crops: Array  # [picture, HEIGHT, WIDTH, 3]
    curvatures: Array  # [picture], 1/m


def read_steering(log: Path, vehicle: Vehicle, angle: str, speed: str) -> DriverSteering:
    catalog = vehicle.catalog()
    controls = find_controls(catalog, angle, speed, "--angle and --speed")
    decoder, start = Decoder(catalog), np.inf
    found: list[list[Array]] = [[np.zeros((2, 0))] for _ in controls]
    for frames in read_frames(log, vehicle.config, Counter()):
        start = min(start, frames["time"].min())
        samples = decoder.decode(frames)
        for (column, factor), pieces in zip(controls, found, strict=True):
            own = samples[(samples["signal"] == column) & (samples["status"] == VALID)]
            pieces.append(np.stack([frames["time"][own["frame"]], own["value"] * factor]))
    series = []
    for name, table in zip((angle, speed), map(np.hstack, found), strict=True):
        if not table.size:
            raise InputError(f"{log}: it holds no value of {name}; check the DBC and the name")
        series.append(Series(*table[:, np.argsort(table[0], kind="stable")]))
    return DriverSteering(start, *series)


def read_training_set(
    source: Path,
    steering: DriverSteering,
    design: NetworkDesign,
    car: SteeringGeometry,
    fps: float | None,
    offset_s: float,
) -> TrainingSet:
    """The first picture is `offset_s` after the log's first frame, unless times are their names."""
    pictures = read_folder(source, fps) if source.is_dir() else read_video(source, fps)
    shift = offset_s + (0 if source.is_dir() and not fps else steering.start)
    interval_s = max(
        _LEAST_INTERVAL_S, len(np.unique(steering.degrees.times // 1)) / _MOST_PICTURES
    )
    crops, curvatures, due = [], [], -np.inf
    for seconds, picture in pictures:
        time = seconds + shift
        degrees, speed_mps = steering.degrees.at(time), steering.speed_mps.at(time)
        if time >= due and speed_mps >= _SLOWEST_MPS and np.isfinite(degrees):
            crops.append(crop(picture, design))
            curvatures.append(car.curvature(degrees, speed_mps))
            due = time + interval_s
    if len(crops) < FEWEST_PICTURES:
        raise InputError(
            f"{source}: only {len(crops)} pictures fall where the log shows the vehicle moving, "
            f"and {FEWEST_PICTURES} are needed; check --offset and --fps, or give a longer drive"
        )
    return TrainingSet(np.stack(crops), np.array(curvatures))
