"""The recent past of every signal and score, in arrays of a fixed length."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.monitor import Expectation
from vgatewayd.pipeline.step import Observation
from vgatewayd.signals.windows import WINDOW_S

LENGTH = int(15 * 60 / WINDOW_S)
MOST_ADDED = LENGTH // 15  # the most windows that are added at once


def scores_of(expectation: Expectation, rows: slice = slice(None)) -> Array:
    """A column for each part, and a last one for the vehicle."""
    return np.column_stack([expectation.scores[rows], expectation.vehicle[rows]])


class Ring:
    """A row for each of the last `LENGTH` windows. It widens to fit, and what it lacks is NaN."""

    def __init__(self) -> None:
        self._rows = np.empty((LENGTH, 0), "f4")

    def write(self, slots: Array, rows: Array) -> None:
        width = rows.shape[1]
        if (missing := width - self._rows.shape[1]) > 0:
            self._rows = np.pad(self._rows, ((0, 0), (0, missing)), constant_values=np.nan)
        self._rows[slots, :width] = rows

    def read(self, slots: Array, column: int | None) -> Array:
        if column is None or column >= self._rows.shape[1]:
            return np.full(len(slots), np.nan, "f4")
        return self._rows[slots, column]


class Recent:
    def __init__(self) -> None:
        self.count = 0  # windows since the start
        self.newest = -np.inf
        self.ends = np.full(LENGTH, np.nan)
        self.values, self.lows, self.highs, self.scores = Ring(), Ring(), Ring(), Ring()
        self.expected: list[int] = []  # the signal column of each column in `lows` and `highs`
        self.parts: tuple[str, ...] = ()  # the first columns of `scores`

    def add(self, observation: Observation, rows: slice) -> None:
        ends, cells = observation.windows.ends[rows], observation.windows.cells[rows]
        slots = np.arange(self.count, self.count + len(ends)) % LENGTH
        self.count += len(ends)
        self.newest = float(ends[-1])
        self.ends[slots] = ends
        # A reading that the rebound check rejected is kept, since a plot of the fault must show it.
        shows_mean = (cells["count"] > 0) & np.isnan(cells["rejected"])
        self.values.write(slots, np.where(shows_mean, cells["mean"], cells["rejected"]))
        if (expectation := observation.expectation) is None:
            return
        if len(expectation.columns) != len(self.expected):
            self.expected = expectation.columns.tolist()
        self.parts = expectation.parts
        self.lows.write(slots, expectation.low[rows])
        self.highs.write(slots, expectation.high[rows])
        self.scores.write(slots, scores_of(expectation, rows))

    def between(self, start: float, end: float) -> Array:
        """The slots of the windows that end in a span, oldest first."""
        slots = np.arange(max(self.count - LENGTH, 0), self.count) % LENGTH
        ends = self.ends[slots]
        return slots[(ends >= start) & (ends <= end)]
