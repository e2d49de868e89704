"""Boosts the forest (RPS), by Algorithm 1 of the LAVS paper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.forest import Forest, fault_log_odds
from vgatewayd.learning.models.trees import binned, grow, leaves_of

_LEAST_ERROR = 1e-3  # A faultless tree would get an infinite α.
_SHARPNESS_PENALTY = 0.1  # A faultless forest would get an infinite sharpness.


@dataclass(frozen=True)
class Boosting:
    grown: int = 80  # the paper's T
    kept: int = 64  # the paper's p
    depth: int = 6
    subset: int = 4000  # the most rows that one tree sees, which bounds its cost
    candidates: int = 16  # the paper's K: the columns that are drawn for each split
    least_leaf: int = 3  # rows
    rate: float = 0.5  # shrinks each change of the rows' weights; the paper's is 1


class Tree(NamedTuple):
    features: Array  # These three are as in `Forest`.
    thresholds: Array
    leaves: Array
    alpha: float
    variance: float  # of its error in probability, over all rows at their first weights


def train_forest(
    inputs: Array,
    faulty: Array,
    weights: Array | None = None,
    *,
    seed: int = 0,
    boosting: Boosting = Boosting(),
) -> Forest:
    """Learn `faulty[row]` from finite `inputs[row, column]`. Both conditions must occur."""
    inputs, faulty = np.ascontiguousarray(inputs, np.float32), np.asarray(faulty, bool)
    weights = np.ones(len(faulty)) if weights is None else weights / np.mean(weights, dtype=float)
    trees = sorted(boost(inputs, faulty, weights, seed, boosting), key=lambda tree: tree.variance)
    if not trees:  # Nothing beats a guess, and so the forest is one stump that says so.
        leaves = np.full(2, np.average(faulty, weights=weights), np.float32)
        trees = [Tree(np.zeros(1, np.int32), np.zeros(1, np.float32), leaves, 1.0, 0.0)]
    forest = pack(trees[: boosting.kept])
    sharpness = _sharpness(fault_log_odds(forest, inputs), faulty, weights)
    return forest._replace(sharpness=np.array([sharpness], np.float32))


def boost(
    inputs: Array, faulty: Array, first_weights: Array, seed: int, boosting: Boosting
) -> Iterator[Tree]:
    """Grow Gini trees, each on rows drawn by weights that stress the earlier trees' mistakes."""
    random, (bins, edges) = np.random.default_rng(seed), binned(inputs)
    weights = first_weights = first_weights / first_weights.sum()
    columns = np.tile(np.arange(inputs.shape[1], dtype=np.uint32), (2**boosting.depth - 1, 1))
    for _ in range(boosting.grown):
        draws = np.sort(random.random(min(len(weights), boosting.subset)))
        drawn = np.searchsorted(weights.cumsum()[:-1], draws, "right")
        counts = np.bincount(drawn, minlength=len(weights))
        candidates = random.permuted(columns, axis=1)[:, : boosting.candidates].copy()
        features, cuts, leaves = grow(bins, faulty, counts, candidates, boosting.least_leaf)
        probabilities = leaves[leaves_of(bins, features, cuts)]
        wrong, errors = (probabilities > 0.5) != faulty, probabilities - faulty
        alpha = tree_weight(weights @ wrong)
        if alpha > 0:
            weights = reweigh(weights, wrong, boosting.rate * alpha)
            variance = first_weights @ errors**2 - (first_weights @ errors) ** 2
            yield Tree(features, edges[features, cuts], leaves, alpha, float(variance))


def tree_weight(error: float) -> float:
    """The paper's α, for a tree that is wrong on this share of the weight."""
    error = min(max(error, _LEAST_ERROR), 1 - _LEAST_ERROR)
    return math.log((1 - error) / error) / 2


def reweigh(weights: Array, wrong: Array, alpha: float) -> Array:
    changed = weights * (1 + wrong * math.expm1(2 * alpha))
    return changed / changed.sum()


def pack(trees: list[Tree]) -> Forest:
    features, thresholds, leaves, alphas, _ = map(np.array, zip(*trees, strict=True))
    return Forest(features, thresholds, leaves, alphas.astype(np.float32), np.ones(1, np.float32))


def _sharpness(margins: Array, faulty: Array, weights: Array) -> float:
    """The slope of a logistic regression on the margins, by Newton's method, and at least 1."""
    slope = 1.0
    for _ in range(20):
        chances = (1 + np.tanh(slope * margins / 2)) / 2
        gradient = weights @ ((chances - faulty) * margins) + _SHARPNESS_PENALTY * slope
        curvature = weights @ (chances * (1 - chances) * margins**2) + _SHARPNESS_PENALTY
        slope = max(slope - float(gradient / curvature), 1.0)
    return slope
