import numpy as np
import pytest

from vgatewayd.diagnosis.model.recurrent import fresh_state, recurrent_scores
from vgatewayd.learning.models.recurrent import train_recurrent

pytestmark = pytest.mark.slow


def drive(seed, windows=8000):
    """Two parts whose faults shift one input each, by no more than its noise."""
    random = np.random.default_rng(seed)
    faulty = np.repeat(random.random((windows // 100, 2)) < 0.25, 100, axis=0)
    inputs = random.normal(size=(windows, 5))
    inputs[:, [0, 4]] += faulty
    return inputs.astype("f4"), np.where(faulty, -1.0, 1.0)


def test_memory_finds_what_no_single_window_shows():
    network = train_recurrent(*drive(0), steps=200)
    inputs, targets = drive(1)
    scores = recurrent_scores(network, inputs[:, None], fresh_state(network))[:, 0]
    assert network.hidden.shape == (4, 3, 5 + 16, 5 + 16)
    assert np.mean(np.sign(scores) == targets) > 0.87  # The best from one window is 0.78.
    assert np.median(scores[targets < 0]) < -0.4 < 0.4 < np.median(scores[targets > 0])


def test_a_seed_gives_one_network_whatever_the_targets_without_weight():
    inputs, targets = drive(0, 400)
    weights = np.random.default_rng(0).integers(0, 2, targets.shape)
    first = train_recurrent(inputs, targets, weights, steps=5)
    second = train_recurrent(inputs, np.where(weights, targets, np.nan), weights, steps=5)
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)
