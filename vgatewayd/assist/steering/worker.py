"""The model's own process. It reads `[steering]` as JSON, and prints a line for each picture.

A line is the advised curvature, or a sentence that says why no more will come.
"""

import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from vgatewayd.assist.steering.model import load_model
from vgatewayd.assist.steering.pictures import HEIGHT, WIDTH, crop, read_video
from vgatewayd.config.steering import Steering
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array

_LATE_S = 0.5  # A video's picture that is later than this is skipped.


def film(camera: Path) -> Iterator[tuple[float, Array]]:
    """Every picture is read, wanted or not, so that none waits in the driver's queue."""
    device = cv2.VideoCapture(str(camera), cv2.CAP_V4L2)
    while (taken := device.read())[0]:
        yield time.monotonic(), taken[1]
    raise InputError(f"{camera}: the camera gives no picture; check its cable and permissions")


def play(video: Path) -> Iterator[tuple[float, Array]]:
    start = None
    for seconds, picture in read_video(video):
        start = start or time.monotonic() - seconds
        early_s = start + seconds - time.monotonic()
        if early_s > -_LATE_S:
            time.sleep(max(early_s, 0))
            yield seconds, picture


def advise(settings: Steering) -> Iterator[float]:
    model = load_model(settings.model)
    model.curvatures(np.zeros((1, HEIGHT, WIDTH, 3), np.uint8))  # Compile before pictures queue.
    done = None
    for seconds, picture in film(settings.source) if settings.camera else play(settings.source):
        if (slot := math.floor(seconds * settings.rate_hz)) != done:
            done = slot
            yield float(model.curvatures(crop(picture, model.header.design)[None])[0])


if __name__ == "__main__":
    try:
        for curvature in advise(Steering.model_validate_json(sys.argv[1])):
            print(curvature, flush=True)
    except InputError as error:
        print(error)
        sys.exit(2)
