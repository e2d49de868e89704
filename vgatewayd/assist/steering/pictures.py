"""Pictures: read from a video or a folder, and cut down to what the networks see."""

import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import cv2

from vgatewayd.assist.steering.design import NetworkDesign
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array

HEIGHT, WIDTH = 66, 200
_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}

# A failure gets one message of ours, without OpenCV's and FFmpeg's around it.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def crop(picture: Array, design: NetworkDesign) -> Array:
    """The road's part of a BGR picture, at the networks' size."""
    top, bottom = design.crop_top * len(picture), (1 - design.crop_bottom) * len(picture)
    return cv2.resize(
        picture[int(top) : math.ceil(bottom)], (WIDTH, HEIGHT), None, 0, 0, cv2.INTER_AREA
    )


def read_video(path: Path, fps: float | None = None) -> Iterator[tuple[float, Array]]:
    """Each picture with its seconds from the start: the file's own, unless a rate is given."""
    # A whole path is never taken for a URL.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        for index in itertools.count():
            found, picture = video.read()
            if not found:
                break
            yield (index / fps if fps else video.get(cv2.CAP_PROP_POS_MSEC) / 1000), picture
    finally:
        video.release()
    if not index:
        cause = "no picture can be read from it" if path.exists() else "there is no such file"
        raise InputError(f"{path}: {cause}; give a video, such as an MP4 or AVI file")


def read_folder(folder: Path, fps: float | None) -> Iterator[tuple[float, Array]]:
    """Each picture with its seconds from the start or, with no rate, the time in its name."""
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES]
    if not paths:
        raise InputError(f"{folder}: it holds no pictures; give a folder of JPEG or PNG files")
    for index, path in enumerate(sorted(paths, key=_numbers_by_value)):
        if not fps and not re.fullmatch(r"\d+\.\d+", path.stem):
            raise InputError(
                f"{path}: its name is not a time; give --fps, "
                "or name each picture by the log's time, like 1700000000.25.jpg"
            )
        picture = cv2.imread(str(path))
        if picture is None:
            raise InputError(f"{path}: the picture cannot be read; mend or replace it")
        yield (index / fps if fps else float(path.stem)), picture


def _numbers_by_value(path: Path) -> list[str | float]:
    pieces = re.split(r"(\d+(?:\.\d+)?)", path.stem)
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
