"""A signal's row for the classifiers: its scaled residual features, and its neighbours'.

A fault upsets every virtual sensor that reads the faulty signal. The neighbours' features let the
classifiers tell the faulty signal from those that it upsets.
"""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel
from vgatewayd.diagnosis.model import residuals as residual
from vgatewayd.diagnosis.model.residuals import RESIDUAL_NAMES, RESIDUALS, SIGNED

NEIGHBOURS = 6
COMPARED = (
    residual.ERROR_8,
    residual.ERROR_30,
    residual.OUTSIDE_30,
    residual.LEAP,
    residual.OWN_LEAP,
    residual.SURPRISE_15,
    residual.MISSED,
    residual.ROUGH_30,
)
TRAITS = 3
DIRECTION = RESIDUALS
CLOSEST = DIRECTION + 1  # the closest neighbour's compared residual features
LEAD = CLOSEST + len(COMPARED)  # its own, less the worst neighbour's
FIRST_TRAIT = LEAD + len(COMPARED)
FEATURES = FIRST_TRAIT + TRAITS
# The features that grow with a fault. The others describe it, or the moment.
IS_SIZE = np.zeros(FEATURES, bool)
IS_SIZE[: residual.READING] = IS_SIZE[CLOSEST:FIRST_TRAIT] = True
IS_SIZE[[residual.LEAP_AGE, residual.LEAP_KEPT]] = False
# A model records these names, and is refused once they differ. So a feature whose meaning changes
# must get a new name.
FEATURE_NAMES = (
    *RESIDUAL_NAMES,
    "direction",
    *(f"closest_{RESIDUAL_NAMES[k]}" for k in COMPARED),
    *(f"lead_{RESIDUAL_NAMES[k]}" for k in COMPARED),
    *("usual_error", "usual_step_error", "usual_step"),
)


class Norms(NamedTuple):
    centre: Array  # [signal, residual feature]
    scale: Array  # [signal, feature]; a healthy feature is seldom further above the centre
    scale_below: Array  # likewise
    neighbours: Array  # [signal, NEIGHBOURS], closest first; -1 is none
    traits: Array  # [signal, TRAITS], what kind of signal it is

    def relative(self, residuals: Array) -> Array:
        """Residual features [..., signal, feature] in healthy scales: past ±1 is unusual."""
        centred = residuals - self.centre
        return centred / np.where(centred > 0, self.scale, self.scale_below)

    def widened(self, factors: Array) -> "Norms":
        """With the scales of each tested signal's sizes multiplied by its factor."""
        by = np.ones_like(self.scale)
        by[: len(factors), IS_SIZE[:RESIDUALS]] = factors[:, None]
        return self._replace(scale=self.scale * by, scale_below=self.scale_below * by)


def features(norms: Norms, residuals: Array, ticks: Array, signals: Array) -> Array:
    """A row for each pair of a tick and a signal. `residuals` is [tick, signal, feature]."""
    rows = np.empty((len(ticks), FEATURES), np.float32)
    _fill(*norms, residuals, ticks, signals, rows)
    return rows


@kernel
def _fill(
    centre: Array,
    scale: Array,
    scale_below: Array,
    neighbours: Array,
    traits: Array,
    residuals: Array,
    ticks: Array,
    signals: Array,
    rows: Array,
) -> None:
    for row in range(len(rows)):
        tick, i = ticks[row], signals[row]
        # An error that is too low is mirrored to look too high, which doubles the examples.
        lean = residuals[tick, i, residual.ERROR_8] + residuals[tick, i, residual.ERROR_30]
        rows[row, DIRECTION] = direction = 1.0 if lean >= 0 else -1.0
        for k in range(RESIDUALS):
            size = residuals[tick, i, k] - centre[i, k]
            size /= scale[i, k] if size > 0 else scale_below[i, k]
            rows[row, k] = size * direction if k < SIGNED else size
        for place in range(len(COMPARED)):
            k, worst = COMPARED[place], 0.0
            for slot in range(NEIGHBOURS):
                j, size = neighbours[i, slot], 0.0
                if j >= 0 and residuals[tick, j, residual.RUNNING] > 0:
                    size = residuals[tick, j, k] - centre[j, k]
                    size /= scale[j, k] if size > 0 else scale_below[j, k]
                    size = abs(size) if k < SIGNED else size
                worst = max(worst, size)
                if slot == 0:
                    rows[row, CLOSEST + place] = size
            rows[row, LEAD + place] = (abs(rows[row, k]) if k < SIGNED else rows[row, k]) - worst
        for k in range(TRAITS):
            rows[row, FIRST_TRAIT + k] = traits[i, k]
