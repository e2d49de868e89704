import numpy as np

from tests.support.gradients import assert_is_gradient
from vgatewayd.diagnosis.model.recurrent import SCORE, Recurrent, fresh_state, recurrent_scores
from vgatewayd.learning.models.recurrent import (
    SUREST,
    Schedule,
    differentiate,
    initial_network,
    train_recurrent,
    unroll,
)


def drive(seed, windows=8000):
    """Two parts whose faults shift one input each, by no more than its noise."""
    random = np.random.default_rng(seed)
    faulty = np.repeat(random.random((windows // 100, 2)) < 0.25, 100, axis=0)
    inputs = random.normal(size=(windows, 5))
    inputs[:, [0, 4]] += faulty
    return inputs.astype("f4"), np.where(faulty, -1.0, 1.0)


def test_the_written_gradient_is_the_slope_of_the_loss():
    random = np.random.default_rng(0)
    network = Recurrent(
        *(a + random.normal(0, 0.1, a.shape) for a in initial_network(5, 2, random))
    )
    inputs, state = random.normal(size=(6, 3, 5)), random.uniform(-1, 1, (2, 3, 2))
    targets, weights = random.uniform(-1, 1, (6, 3, 2)), random.random((6, 3, 2))

    def loss(network):
        scores = SUREST * unroll(network, state, inputs).states[SCORE, 1:]
        likelihood = (1 + targets) * np.log1p(scores) + (1 - targets) * np.log1p(-scores)
        return -(weights * likelihood).sum()

    gradient = Recurrent(*map(np.zeros_like, network))
    differentiate(network, unroll(network, state, inputs), targets, weights, gradient)
    assert_is_gradient(gradient, loss, network)


def test_memory_finds_what_no_single_window_shows():
    network = train_recurrent(*drive(0), schedule=Schedule(200))
    inputs, targets = drive(1)
    scores = recurrent_scores(network, inputs[:, None], fresh_state(network))[:, 0]
    assert network.hidden.shape == (4, 3, 5 + 16, 5 + 16)
    assert np.mean(np.sign(scores) == targets) > 0.87  # The best from one window is 0.78.
    assert np.median(scores[targets < 0]) < -0.4 < 0.4 < np.median(scores[targets > 0])


def test_a_seed_gives_one_network_whatever_the_targets_without_weight():
    inputs, targets = drive(0, 400)
    weights = np.random.default_rng(0).integers(0, 2, targets.shape)
    first = train_recurrent(inputs, targets, weights, schedule=Schedule(5))
    second = train_recurrent(
        inputs, np.where(weights, targets, np.nan), weights, schedule=Schedule(5)
    )
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)
