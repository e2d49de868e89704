import numpy as np

from vgatewayd.diagnosis.model.vehicle_network import vehicle_scores
from vgatewayd.learning.models.vehicle_network import initial_network, train_vehicle_network


def test_first_weights_have_both_signs_within_glorots_limit():
    hidden = initial_network(4, np.random.default_rng(0)).hidden
    limit = np.sqrt(6 / 30)
    assert -limit <= hidden.min() < -0.9 * limit < 0.9 * limit < hidden.max() <= limit


def test_it_learns_that_the_worst_part_decides():
    results = np.random.default_rng(0).uniform(-1, 1, (3000, 4)).astype("f4")
    worst = results.min(axis=1)
    network = train_vehicle_network(results[:2000], worst[:2000])
    assert abs(vehicle_scores(network, results[2000:]) - worst[2000:]).mean() < 0.04
