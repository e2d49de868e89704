import numpy as np
import pytest

from vgatewayd.diagnosis.model.recurrent import SCORE, Recurrent, fresh_state, recurrent_scores
from vgatewayd.learning.models.recurrent import initial_network, unroll


def lively_network(count, parts):
    random = np.random.default_rng(0)
    network = initial_network(count, parts, random)
    return Recurrent(
        *(array + random.normal(0, 0.1, array.shape).astype("f4") for array in network)
    )


@pytest.mark.parametrize(("count", "parts"), [(1, 19), (37, 3)])
def test_the_kernel_equals_the_training_code(count, parts):
    network = lively_network(count, parts)
    inputs = np.random.default_rng(1).normal(size=(50, 6, count)).astype("f4")
    expected = unroll(network, fresh_state(network, 6), inputs).states[SCORE, 1:]
    scores = recurrent_scores(network, inputs, fresh_state(network, 6))
    assert scores.std() > 0.1
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_batching_changes_no_score():
    network = lively_network(10, 2)
    inputs = np.random.default_rng(1).normal(size=(40, 1, 10)).astype("f4")
    state = fresh_state(network)
    pieces = [recurrent_scores(network, piece, state) for piece in np.split(inputs, [1, 1, 8, 31])]
    whole = recurrent_scores(network, inputs, fresh_state(network))
    np.testing.assert_array_equal(np.concatenate(pieces), whole)


def test_huge_inputs_leave_the_scores_in_range():
    network = lively_network(10, 2)
    inputs = np.random.default_rng(1).normal(0, 1e12, (40, 1, 10)).astype("f4")
    assert (abs(recurrent_scores(network, inputs, fresh_state(network))) <= 1).all()


def test_a_lane_does_not_depend_on_its_neighbours():
    network = lively_network(10, 2)
    inputs = np.random.default_rng(1).normal(size=(20, 7, 10)).astype("f4")
    together = recurrent_scores(network, inputs, fresh_state(network, 7))
    for lane in range(7):
        alone = recurrent_scores(network, inputs[:, [lane]].copy(), fresh_state(network))
        np.testing.assert_array_equal(alone[:, 0], together[:, lane])
