"""From rows of features to the evidence against each signal, in smoothed log odds."""

import numpy as np

from vgatewayd.diagnosis.features import IS_SIZE
from vgatewayd.diagnosis.forest import fault_log_odds
from vgatewayd.diagnosis.learned import BOTH, FORESTS, RECURRENT, Classifiers
from vgatewayd.diagnosis.recurrent import fresh_state, recurrent_scores
from vgatewayd.diagnosis.symptoms import (
    ERROR_8,
    ERROR_30,
    ERROR_120,
    OUT_OF_GEAR_60,
    OUTSIDE_30,
    STILL,
    SURPRISE_60,
)
from vgatewayd.frames import Array

NO_EVIDENCE = -6.0
_MOST_EVIDENCE, _MOST_ALLOWANCE = 8.0, 12.0
_SMOOTHING = 0.7  # the weight of the newest tick
_LASTING = np.array([ERROR_8, ERROR_30, ERROR_120, OUTSIDE_30, SURPRISE_60, STILL, OUT_OF_GEAR_60])
_LASTING_WEIGHTS = np.array([0.5, 0.8, 1.0, 0.5, 0.8, 0.2, 1.0], np.float32)


def recurrent_inputs(rows: Array) -> Array:
    return np.arcsinh(2 * rows)


def part_scores(evidence: Array, threshold: Array | float) -> Array:
    """+1 is healthy, and the threshold is at +0.4, where the papers' `safe` band ends."""
    return np.tanh(np.arctanh(0.4) + (threshold - evidence) / 3)


def part_bounds(part_of: Array) -> Array:
    """Part p has the signals from `bounds[p]` up to `bounds[p + 1]`."""
    return np.concatenate([[0], np.cumsum(np.bincount(part_of[part_of >= 0]))])


def _allowance(rows: Array, odds: Array) -> Array:
    """More evidence for an error that lasts, or is gross.

    A gross fault upsets its victims as much as its culprit, so the diagnosers stay unsure which
    is which, though it is plain that something is wrong.
    """
    size = (np.abs(rows[..., _LASTING]) * _LASTING_WEIGHTS).max(axis=2)[:, None]
    lasting, gross = np.maximum(size - 0.7, 0), np.maximum(size - 1.6, 0)
    return 3 * lasting / (1 + np.exp(2 - odds)) + 4 * gross / (1 + np.exp(-2 - odds))


class Weigher:
    """Runs the forests (RPS) and the recurrent networks (PSM) through one drive."""

    def __init__(self, classifiers: Classifiers, part_of: Array) -> None:
        self._classifiers, self._bounds = classifiers, part_bounds(part_of).tolist()
        count = self._bounds[-1]
        self._shrinkage = np.where(IS_SIZE, 1 / classifiers.caution[:, None], np.float32(1))
        self._states = [fresh_state(network, count) for network in classifiers.recurrents]
        self._evidence = np.full((3, count), NO_EVIDENCE, np.float32)
        self.likeliest = self._evidence[BOTH].copy()  # the last odds of being the culprit

    def weigh(self, rows: Array, judged: Array) -> Array:
        """Evidence [tick, BOTH | FORESTS | RECURRENT, signal] for rows [tick, signal, feature]."""
        ticks, count, width = rows.shape
        odds = np.zeros((ticks, 3, count), np.float32)
        forests, recurrents, handicaps, quirks, _ = self._classifiers
        rows = rows * self._shrinkage
        for forest, first, end in zip(forests, self._bounds, self._bounds[1:], strict=False):
            own = np.ascontiguousarray(rows[:, first:end]).reshape(-1, width)
            odds[:, FORESTS, first:end] = fault_log_odds(forest, own).reshape(ticks, end - first)
        inputs = recurrent_inputs(rows)
        for network, state in zip(recurrents, self._states, strict=True):
            health = recurrent_scores(network, inputs, state)[..., 0]
            odds[:, RECURRENT] -= np.arctanh(0.999 * health) * (2 / len(recurrents))
        odds = np.minimum(np.maximum(odds, NO_EVIDENCE), _MOST_EVIDENCE)
        odds[:, BOTH] = (odds[:, FORESTS] + odds[:, RECURRENT]) / 2
        self.likeliest = odds[-1, BOTH].copy()
        odds += np.minimum(
            np.maximum(_allowance(rows, odds) - handicaps[:, None], 0), _MOST_ALLOWANCE
        )
        odds = np.where(judged[:, None], odds - quirks, np.float32(NO_EVIDENCE))
        for tick in range(ticks):
            self._evidence += _SMOOTHING * (odds[tick] - self._evidence)
            odds[tick] = self._evidence
        return odds
