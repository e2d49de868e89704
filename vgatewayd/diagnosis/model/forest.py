"""The random-forest part-diagnosis sub-module (RPS): boosted trees that vote on a fault.

Every tree is stored complete, so that a walk has no branch to mispredict: the children of node k
are 2k + 1 and 2k + 2, and a leaf above the last level is repeated below itself.
"""

import math
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import inline_kernel, kernel


class Forest(NamedTuple):
    features: Array  # [tree, split], int32: the column that a split reads
    thresholds: Array  # [tree, split]: a greater value goes to the second child
    leaves: Array  # [tree, leaf]: the probability of a fault
    alphas: Array  # [tree]: the weight of its vote
    sharpness: Array  # [1]: turns the vote's margin into log odds


@inline_kernel
def _walk(features: Array, thresholds: Array, inputs: Array, row: int, nodes: Array) -> None:
    """Find each tree's leaf. Going level by level lets the processor overlap the trees."""
    trees, splits = features.shape
    for tree in range(trees):
        nodes[tree] = 0
    while nodes[0] < splits:
        for tree in range(trees):
            node = nodes[tree]
            is_greater = inputs[row, features[tree, node]] > thresholds[tree, node]
            nodes[tree] = 2 * node + 1 + is_greater
    for tree in range(trees):
        nodes[tree] -= splits


@kernel
def fault_log_odds(forest: Forest, inputs: Array) -> Array:
    """The α-weighted vote on each row of finite `inputs`. Above 0, the trees say "abnormal"."""
    features, thresholds, leaves, alphas, sharpness = forest
    log_odds = np.empty(len(inputs), np.float32)
    reached = np.empty(len(alphas), np.uint32)
    for row in range(len(inputs)):
        _walk(features, thresholds, inputs, row, reached)
        vote = total = 0.0
        for tree in range(len(alphas)):
            vote += alphas[tree] * leaves[tree, reached[tree]]
            total += alphas[tree]
        log_odds[row] = sharpness[0] * (2 * vote / total - 1)
    return log_odds


@kernel
def fault_probabilities(forest: Forest, inputs: Array) -> Array:
    """The vote as a probability, at the share of faults that the forest was trained on."""
    values = fault_log_odds(forest, inputs)
    for row in range(len(values)):
        values[row] = 1 / (1 + math.exp(-values[row]))
    return values


@kernel
def single_tree_probabilities(forest: Forest, inputs: Array) -> Array:
    """The paper's rule: the probability of a fault by the one tree with the greatest α × P."""
    features, thresholds, leaves, alphas, _ = forest
    probabilities = np.empty(len(inputs), np.float32)
    reached = np.empty(len(alphas), np.uint32)
    for row in range(len(inputs)):
        _walk(features, thresholds, inputs, row, reached)
        greatest = -1.0
        for tree in range(len(alphas)):
            probability = leaves[tree, reached[tree]]
            confidence = alphas[tree] * max(probability, 1 - probability)
            if confidence > greatest:
                greatest, probabilities[row] = confidence, probability
    return probabilities


def signed_results(probabilities: Array) -> Array:
    """The probability of the likelier condition, negated where that is "abnormal"."""
    return np.where(probabilities > 0.5, -probabilities, 1 - probabilities)
