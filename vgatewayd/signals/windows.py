"""The data collection table: what each signal did in each half second."""

from dataclasses import dataclass

import numpy as np

from vgatewayd.core.frames import Array

WINDOW_S = 0.5

# A sensor's state by the rebound check.
UNAVAILABLE, OK, SUSPECT, FAULTY = range(4)

CELL = np.dtype(
    [
        ("last", "f8"),  # the newest valid sample, however old; NaN before the first
        ("mean", "f4"),  # of this window's valid samples; `last` if it has none
        ("abs_change", "f4"),  # the sum of their absolute changes, each from the sample before it
        ("jump", "f4"),  # the greatest of those changes
        ("age", "f4"),  # seconds from `last` to the window's end; infinite before the first
        ("rejected", "f4"),  # this window's newest number that was not believed, or NaN
        ("count", "u2"),  # valid samples in this window
        ("state", "u1"),
    ],
    align=True,
)


@dataclass(frozen=True)
class Windows:
    """Windows in time order, each closed on a multiple of `WINDOW_S`.

    None is made while every bus sleeps, so a gap in `ends` is a pause in the drive. Column i is the
    catalog's signal i. The catalog only grows, so later tables may be wider.
    """

    ends: Array  # [window], seconds
    cells: Array  # [window, signal] of CELL
