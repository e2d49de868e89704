import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from vgatewayd.diagnosis.model.forest import (
    fault_log_odds,
    fault_probabilities,
    signed_results,
    single_tree_probabilities,
)
from vgatewayd.learning.models.forest import (
    Boosting,
    boost,
    pack,
    reweigh,
    train_forest,
    tree_weight,
)
from vgatewayd.learning.models.trees import binned, grow, leaves_of

SMALL = Boosting(grown=25, kept=20)


def ring(seed, rows=1500):
    inputs = np.random.default_rng(seed).normal(size=(rows, 5)).astype("f4")
    return inputs, np.hypot(inputs[:, 0], inputs[:, 1]) > 1.5


def gini_gain(normal_left, abnormal_left, normal_right, abnormal_right):
    """The gain of one split, from the paper's root of 50 normal and 50 abnormal vehicles."""
    counts = [normal_left, abnormal_left, normal_right, abnormal_right]
    tree = DecisionTreeClassifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts).tree_
    return 0.5 - tree.impurity[1:] @ tree.weighted_n_node_samples[1:] / 100


def test_the_papers_worked_example():
    temperature, fuel = gini_gain(48, 12, 7, 33), gini_gain(25, 30, 26, 19)
    assert temperature == pytest.approx(0.1925)
    assert temperature > gini_gain(48, 22, 10, 20) > fuel
    assert tree_weight(0.11) == pytest.approx(1.0454, abs=1e-4)
    weights = reweigh(np.full(100, 0.01), np.arange(100) < 11, tree_weight(0.11))
    assert weights[:11].sum() == pytest.approx(0.5)


def test_a_tree_equals_scikit_learns_when_every_value_has_a_bin():
    inputs, faulty = ring(0)
    inputs = np.round(inputs * 6) / 6
    counts, (bins, _) = np.random.default_rng(0).poisson(1, len(faulty)), binned(inputs)
    columns, cuts, leaves = grow(bins, faulty, counts, np.tile(np.arange(5, dtype="u4"), (7, 1)), 3)
    inputs, faulty, bins, counts = (array[counts > 0] for array in (inputs, faulty, bins, counts))
    tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=3, random_state=0)
    expected = tree.fit(inputs, faulty, counts).predict_proba(inputs)[:, 1]
    np.testing.assert_allclose(leaves[leaves_of(bins, columns, cuts)], expected, atol=1e-6)


def test_the_kernels_follow_the_trees_even_on_a_threshold():
    inputs, faulty = ring(0)
    forest = pack(list(boost(inputs, faulty, np.ones(len(faulty)), 0, SMALL)))
    probes = np.random.default_rng(1).choice(forest.thresholds.ravel(), (300, 5))

    def walk(features, thresholds, leaves, probe):
        node = 0
        while node < len(features):
            node = 2 * node + 1 + (probe[features[node]] > thresholds[node])
        return leaves[node - len(features)]

    each = np.array([[walk(*tree, p) for p in probes] for tree in zip(*forest[:3], strict=True)])
    vote = np.average(each, axis=0, weights=forest.alphas)
    np.testing.assert_allclose(fault_log_odds(forest, probes), 2 * vote - 1, atol=1e-6)
    surest = (forest.alphas[:, None] * np.maximum(each, 1 - each)).argmax(axis=0)
    expected = each[surest, np.arange(len(probes))]
    np.testing.assert_allclose(single_tree_probabilities(forest, probes), expected, atol=1e-6)


def test_the_trees_of_least_variance_are_kept():
    inputs, faulty = ring(0)
    trees = list(boost(inputs, faulty, np.ones(len(faulty)), 0, SMALL))
    limit = np.sort([tree.variance for tree in trees])[SMALL.kept]
    expected = [tree.alpha for tree in trees if tree.variance < limit]
    alphas = train_forest(inputs, faulty, boosting=SMALL).alphas
    assert sorted(alphas) == pytest.approx(sorted(expected))


def test_results_are_sure_and_negative_when_abnormal():
    forest = train_forest(*ring(0), boosting=SMALL)
    inputs, faulty = ring(1)
    results = signed_results(fault_probabilities(forest, inputs))
    assert np.mean((results < 0) == faulty) > 0.95
    assert abs(results).min() >= 0.5
    assert abs(results).mean() > 0.9


def test_rows_without_weight_teach_nothing():
    inputs, faulty = ring(0)
    lies = np.arange(len(faulty)) % 2 == 0
    forest = train_forest(inputs, faulty ^ lies, 1.0 - lies, boosting=SMALL)
    assert np.mean((fault_log_odds(forest, inputs) > 0) == faulty) > 0.93


def test_inputs_that_say_nothing_give_an_even_chance():
    inputs = np.zeros((64, 2), "f4")
    forest = train_forest(inputs, np.arange(64) % 2, boosting=SMALL)
    assert fault_probabilities(forest, inputs) == pytest.approx(0.5, abs=0.05)
