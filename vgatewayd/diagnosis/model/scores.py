"""From rows of features to each signal's anomaly score, in smoothed log odds."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.forest import fault_log_odds
from vgatewayd.diagnosis.model.learned import BOTH, FORESTS, RECURRENT, Classifiers
from vgatewayd.diagnosis.model.recurrent import fresh_state, recurrent_scores
from vgatewayd.diagnosis.model.residuals import (
    ERROR_8,
    ERROR_30,
    ERROR_120,
    OUT_OF_GEAR_60,
    OUTSIDE_30,
    STILL,
    SURPRISE_60,
)

NO_EVIDENCE = -6.0
_MOST_LOG_ODDS, _MOST_SIZE_TERM = 8.0, 12.0
_SMOOTHING = 0.7  # the weight of the newest tick
_LASTING = np.array([ERROR_8, ERROR_30, ERROR_120, OUTSIDE_30, SURPRISE_60, STILL, OUT_OF_GEAR_60])
_LASTING_WEIGHTS = np.array([0.5, 0.8, 1.0, 0.5, 0.8, 0.2, 1.0], np.float32)


def recurrent_inputs(rows: Array) -> Array:
    return np.arcsinh(2 * rows)


def part_scores(excess: Array, bounds: Array) -> Array:
    """Each part's worst of `excess[..., signal]`, which is a score less its threshold.

    +1 is healthy, and the threshold is at +0.4, where the papers' `safe` band ends.
    """
    return np.tanh(np.arctanh(0.4) - np.maximum.reduceat(excess, bounds[:-1], axis=-1) / 3)


def part_bounds(part_of: Array) -> Array:
    """Part p has the signals from `bounds[p]` up to `bounds[p + 1]`."""
    return np.concatenate([[0], np.cumsum(np.bincount(part_of[part_of >= 0]))])


def _size_term(rows: Array, odds: Array) -> Array:
    """The part of a score that grows with an error that lasts, or is gross.

    A gross fault upsets its victims as much as its culprit, so the classifiers stay unsure which
    is which, though it is plain that something is wrong.
    """
    size = (np.abs(rows[..., _LASTING]) * _LASTING_WEIGHTS).max(axis=2)[:, None]
    lasting, gross = np.maximum(size - 0.7, 0), np.maximum(size - 1.6, 0)
    term = 3 * lasting / (1 + np.exp(2 - odds)) + 4 * gross / (1 + np.exp(-2 - odds))
    return np.minimum(term, _MOST_SIZE_TERM)


class Scorer:
    """Runs the forests (RPS) and the recurrent networks (PSM) through one drive."""

    def __init__(self, classifiers: Classifiers, part_of: Array) -> None:
        self._classifiers, self._bounds = classifiers, part_bounds(part_of).tolist()
        count = self._bounds[-1]
        self._states = [fresh_state(network, count) for network in classifiers.recurrents]
        self._evidence = np.full((3, count), NO_EVIDENCE, np.float32)
        self.likeliest = self._evidence[BOTH].copy()  # the latest log odds of being the culprit

    def score(self, rows: Array, tested: Array) -> Array:
        """Scores [tick, BOTH | FORESTS | RECURRENT, signal] for rows [tick, signal, feature]."""
        ticks, count, width = rows.shape
        odds = np.zeros((ticks, 3, count), np.float32)
        forests, recurrents, weights = self._classifiers
        for forest, first, end in zip(forests, self._bounds, self._bounds[1:], strict=False):
            own = np.ascontiguousarray(rows[:, first:end]).reshape(-1, width)
            odds[:, FORESTS, first:end] = fault_log_odds(forest, own).reshape(ticks, end - first)
        inputs = recurrent_inputs(rows)
        for network, state in zip(recurrents, self._states, strict=True):
            health = recurrent_scores(network, inputs, state)[..., 0]
            odds[:, RECURRENT] -= np.arctanh(0.999 * health) * (2 / len(recurrents))
        odds = np.minimum(np.maximum(odds, NO_EVIDENCE), _MOST_LOG_ODDS)
        odds[:, BOTH] = weights[0] * odds[:, FORESTS] + weights[1] * odds[:, RECURRENT]
        self.likeliest = odds[-1, BOTH].copy()
        odds = np.where(tested[:, None], odds + _size_term(rows, odds), np.float32(NO_EVIDENCE))
        for tick in range(ticks):
            self._evidence += _SMOOTHING * (odds[tick] - self._evidence)
            odds[tick] = self._evidence
        return odds
