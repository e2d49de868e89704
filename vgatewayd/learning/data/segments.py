"""Unbroken segments of driving, and the folds that keep them from judging themselves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.readings import PAUSE_S
from vgatewayd.signals.windows import WINDOW_S

FOLDS = 3
_LONGEST = round(2 * 3600 / WINDOW_S)  # windows
_SHORTEST = round(30 / WINDOW_S)


@dataclass(frozen=True)
class Segment:
    log: str
    start: float  # the end of its first window, in the log's time
    readings: Array  # [window, signal, 3]
    fold: int = 0

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def ends(self) -> Array:
        return self.start + np.arange(len(self)) * WINDOW_S

    def cut(self, first: int, end: int) -> "Segment":
        return replace(self, start=self.start + first * WINDOW_S, readings=self.readings[first:end])


class RealFault(NamedTuple):
    segment: Segment
    part: int
    is_faulty: Array  # [window]


def hours_of(segments: Sequence[Segment]) -> float:
    return sum(map(len, segments)) * WINDOW_S / 3600


def unbroken(log: str, ends: Array, readings: Array) -> Iterator[Segment]:
    breaks = np.flatnonzero(np.abs(np.diff(ends)) > PAUSE_S) + 1
    for first, end in zip([0, *breaks], [*breaks, len(ends)], strict=True):
        if end - first >= _SHORTEST:
            yield Segment(log, float(ends[first]), readings[first:end])


def into_folds(segments: Sequence[Segment]) -> list[Segment]:
    """Keep each log in one fold, unless there are so few that they must be cut."""
    share = math.ceil(sum(map(len, segments)) / FOLDS)
    filled, pieces = [0] * FOLDS, []
    fold_of: dict[str, int] = {}
    for segment in segments:
        count = math.ceil(len(segment) / min(share, _LONGEST))
        bounds = np.linspace(0, len(segment), count + 1).astype(int)
        for first, end in pairwise(bounds):
            fold = fold_of.get(segment.log)
            if fold is None or filled[fold] + (end - first) / 2 > share:
                fold = fold_of[segment.log] = int(np.argmin(filled))
            filled[fold] += end - first
            pieces.append(replace(segment.cut(first, end), fold=fold))
    return pieces
