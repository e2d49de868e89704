"""Boosts the forest (RPS), by Algorithm 1 of the LAVS paper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.forest import Forest, fault_log_odds

_LEAST_ERROR = 1e-3  # A faultless tree would get an infinite α.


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
    classifier: DecisionTreeClassifier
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
    if not trees:  # Nothing beats a guess, and so the forest is one leaf that says so.
        stump = DecisionTreeClassifier(min_impurity_decrease=1).fit(inputs, faulty, weights)
        trees = [Tree(stump, 1.0, 0.0)]
    forest = pack(trees[: boosting.kept])
    margins = fault_log_odds(forest, inputs)[:, None]
    scaling = LogisticRegression(C=10, fit_intercept=False).fit(margins, faulty, weights)
    return forest._replace(sharpness=np.maximum(scaling.coef_[0], 1).astype(np.float32))


def boost(
    inputs: Array, faulty: Array, first_weights: Array, seed: int, boosting: Boosting
) -> Iterator[Tree]:
    """Grow Gini trees, each on rows drawn by weights that stress the earlier trees' mistakes."""
    random = np.random.default_rng(seed)
    weights = first_weights / first_weights.sum()
    for _ in range(boosting.grown):
        drawn = random.choice(len(weights), min(len(weights), boosting.subset), p=weights)
        rows, counts = np.unique(drawn, return_counts=True)
        classifier = DecisionTreeClassifier(
            max_depth=boosting.depth,
            max_features=min(boosting.candidates, inputs.shape[1]),
            min_samples_leaf=boosting.least_leaf,
            random_state=random.integers(2**31),
        ).fit(inputs[rows], faulty[rows], counts)
        probabilities = _node_probabilities(classifier)[classifier.tree_.apply(inputs)]
        wrong = (probabilities > 0.5) != faulty
        alpha = tree_weight(weights[wrong].sum())
        if alpha > 0:
            weights = reweigh(weights, wrong, boosting.rate * alpha)
            variance = np.cov(probabilities - faulty, aweights=first_weights, ddof=0)
            yield Tree(classifier, alpha, float(variance))


def tree_weight(error: float) -> float:
    """The paper's α, for a tree that is wrong on this share of the weight."""
    error = min(max(error, _LEAST_ERROR), 1 - _LEAST_ERROR)
    return math.log((1 - error) / error) / 2


def reweigh(weights: Array, wrong: Array, alpha: float) -> Array:
    changed = weights * np.where(wrong, math.exp(alpha), math.exp(-alpha))
    return changed / changed.sum()


def pack(trees: list[Tree]) -> Forest:
    """Lay scikit-learn's trees out for the kernel."""
    depth = max(1, *(tree.classifier.get_depth() for tree in trees))
    tables = zip(*(_complete(tree.classifier, depth) for tree in trees), strict=True)
    features, thresholds, leaves = map(np.stack, tables)
    # Rounding a threshold up would send the value that it then equals to the wrong side.
    rounded = thresholds.astype(np.float32)
    rounded = np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)
    alphas = np.array([tree.alpha for tree in trees], np.float32)
    return Forest(
        features.astype(np.int32), rounded, leaves.astype(np.float32), alphas, np.ones(1, "f4")
    )


def _complete(classifier: DecisionTreeClassifier, depth: int) -> tuple[Array, Array, Array]:
    tree = classifier.tree_
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
    z_scores = [np.zeros(1, int)]
    for _ in range(depth):
        z_scores.append(children[z_scores[-1]].ravel())
    splits = np.concatenate(z_scores[:-1])
    leaves = _node_probabilities(classifier)[z_scores[-1]]
    return np.maximum(tree.feature[splits], 0), tree.threshold[splits], leaves


def _node_probabilities(classifier: DecisionTreeClassifier) -> Array:
    return classifier.tree_.value[:, 0] @ classifier.classes_.astype(float)
