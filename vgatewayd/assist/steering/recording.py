"""Records the simulated driver in the training cases, as a dashboard camera and a logger would."""

import itertools
import math
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from vgatewayd import DATA
from vgatewayd.assist.steering.camera import HEIGHT, WIDTH
from vgatewayd.assist.steering.design import SteeringGeometry
from vgatewayd.assist.steering.driving import STEP_S, expert_curvature, start_drive
from vgatewayd.assist.steering.tracks import TRAINING_CASES, build_road
from vgatewayd.buses.logs.writing import candump_text
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array, frame
from vgatewayd.signals.dbc import load_messages

ANGLE, SPEED = "Steering.Angle", "Brakes.VehicleSpeed"
_DBC = DATA / "dbc" / "demo.dbc"
_START = 1_700_000_000.0
_GUST = 0.03  # The greatest standard deviation of the side wind's push, in 1/m.
_GUST_MEMORY = 0.85  # from step to step
_ROADS = 1  # keeps these roads apart from the test roads of any seed


def training_drives(seed: int) -> Iterator[tuple[Array, float, float]]:
    """Pictures, each with the driver's curvature and speed, road after road without end.

    Gusts push the car off its line, so that the recording also shows how the driver recovers.
    """
    random = np.random.default_rng([_ROADS, seed])
    for case in itertools.cycle(TRAINING_CASES):
        drive = start_drive(build_road(case, random), random)
        gust, std = 0.0, random.uniform(0, _GUST) * math.sqrt(1 - _GUST_MEMORY**2)
        while drive.outcome is None:
            curvature = expert_curvature(drive)
            yield drive.view(), curvature, drive.speed_mps
            gust = _GUST_MEMORY * gust + random.normal(0, std)
            drive.step(curvature + gust)


def record(folder: Path, moments: Iterable[tuple[Array, float, float]]) -> None:
    """Write drive.avi, drive.log and drive.dbc."""
    for path in folder.glob("drive.*"):
        raise InputError(f"{path}: it exists already; remove it, or name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_DBC, folder / "drive.dbc")
    messages = {message.name: message for message in load_messages(_DBC)}
    path = folder.absolute() / "drive.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 1 / STEP_S, (WIDTH, HEIGHT))
    if not video.isOpened():
        raise InputError(f"{path}: the video cannot be written; choose another folder")
    frames = []
    for index, (picture, curvature, speed_mps) in enumerate(moments):
        video.write(picture)
        for name, value in (
            (ANGLE, SteeringGeometry().degrees(curvature, speed_mps)),
            (SPEED, speed_mps * 3.6),
        ):
            message_name, signal = name.split(".")
            message = messages[message_name]
            data = message.encode({each.name: 0 for each in message.signals} | {signal: value})
            frames.append(frame(message.frame_id, data, time=_START + index * STEP_S))
    video.release()
    (folder / "drive.log").write_bytes(candump_text(np.concatenate(frames), ["can0"]))
