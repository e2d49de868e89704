import numpy as np

from vgatewayd.diagnosis.model.vehicle_network import VehicleNetwork, vehicle_scores
from vgatewayd.learning.models.vehicle_network import forward, initial_network


def test_the_kernel_equals_the_training_code():
    random = np.random.default_rng(0)
    arrays = initial_network(7, random)
    network = VehicleNetwork(*(a + random.normal(0, 0.1, a.shape).astype("f4") for a in arrays))
    results = random.uniform(-1, 1, (100, 7)).astype("f4")
    expected = forward(network, results)[-1][:, 0]
    np.testing.assert_allclose(vehicle_scores(network, results), expected, atol=1e-5)
