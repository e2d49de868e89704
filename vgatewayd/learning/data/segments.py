"""Unbroken stretches of driving, and the folds that keep them from judging themselves."""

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
class Stretch:
    log: str
    start: float  # the end of its first window, in the log's time
    readings: Array  # [window, signal, 3]
    fold: int = 0

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def ends(self) -> Array:
        return self.start + np.arange(len(self)) * WINDOW_S

    def cut(self, first: int, end: int) -> "Stretch":
        return replace(self, start=self.start + first * WINDOW_S, readings=self.readings[first:end])


class RealFault(NamedTuple):
    stretch: Stretch
    part: int
    is_faulty: Array  # [window]


def hours_of(stretches: Sequence[Stretch]) -> float:
    return sum(map(len, stretches)) * WINDOW_S / 3600


def unbroken(log: str, ends: Array, readings: Array) -> Iterator[Stretch]:
    breaks = np.flatnonzero(np.abs(np.diff(ends)) > PAUSE_S) + 1
    for first, end in zip([0, *breaks], [*breaks, len(ends)], strict=True):
        if end - first >= _SHORTEST:
            yield Stretch(log, float(ends[first]), readings[first:end])


def into_folds(stretches: Sequence[Stretch]) -> list[Stretch]:
    """Keep each log in one fold, unless there are so few that they must be cut."""
    share = math.ceil(sum(map(len, stretches)) / FOLDS)
    filled, pieces = [0] * FOLDS, []
    fold_of: dict[str, int] = {}
    for stretch in stretches:
        count = math.ceil(len(stretch) / min(share, _LONGEST))
        bounds = np.linspace(0, len(stretch), count + 1).astype(int)
        for first, end in pairwise(bounds):
            fold = fold_of.get(stretch.log)
            if fold is None or filled[fold] + (end - first) / 2 > share:
                fold = fold_of[stretch.log] = int(np.argmin(filled))
            filled[fold] += end - first
            pieces.append(replace(stretch.cut(first, end), fold=fold))
    return pieces
