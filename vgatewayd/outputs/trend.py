"""Scores over a drive of any length, in a fixed number of points."""

import numpy as np

from vgatewayd.core.frames import Array

POINTS = 96


class Trend:
    """Each point is the lowest score in its span of windows.

    The spans double when the points run out.
    """

    def __init__(self, width: int) -> None:
        self._points = np.full((POINTS, width), np.nan, "f4")
        self._span = 1
        self._count = 0
        self.latest = self._points[0].copy()

    def add(self, scores: Array) -> None:
        """Take more rows of scores, one for each window."""
        self.latest = scores[-1]
        if not self._count:  # It begins with the first score.
            scores = scores[np.isfinite(scores).any(axis=1).cumsum() > 0]
        while self._count + len(scores) > POINTS * self._span:
            self._points[: POINTS // 2] = np.fmin(self._points[::2], self._points[1::2])
            self._points[POINTS // 2 :] = np.nan
            self._span *= 2
        points = np.arange(self._count, self._count + len(scores)) // self._span
        np.fmin.at(self._points, points, scores)
        self._count += len(scores)

    def points(self, column: int) -> Array:
        return self._points[: -(-self._count // self._span), column]
