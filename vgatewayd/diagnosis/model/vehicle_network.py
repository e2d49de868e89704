"""The neural network vehicle-diagnosis sub-module (NNVS): parts' results in, one score out."""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel
from vgatewayd.diagnosis.model.layers import dense, tanh

HIDDEN_LAYERS = 3
WIDTH = 15


class VehicleNetwork(NamedTuple):
    first: Array  # [WIDTH, part]
    hidden: Array  # [layer, WIDTH, WIDTH], from each hidden layer to the next
    bias: Array  # [hidden layer, WIDTH]
    last: Array  # [1, WIDTH]
    last_bias: Array  # [1]


@kernel
def vehicle_scores(network: VehicleNetwork, results: Array) -> Array:
    """A score in -1..1 for each row of finite `results[window, part]`."""
    scores = np.empty((len(results), 1), np.float32)
    nodes = np.empty((HIDDEN_LAYERS, len(results), WIDTH), np.float32)
    inputs, weights = results, network.first
    for layer in range(HIDDEN_LAYERS):
        if layer:
            inputs, weights = nodes[layer - 1], network.hidden[layer - 1]
        dense(weights, network.bias[layer], inputs, nodes[layer])
        for window in range(len(results)):
            for node in range(WIDTH):
                nodes[layer, window, node] = tanh(nodes[layer, window, node])
    dense(network.last, network.last_bias, nodes[-1], scores)
    for window in range(len(results)):
        scores[window, 0] = tanh(scores[window, 0])
    return scores[:, 0]
