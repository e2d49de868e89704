"""Trains the vehicle's network (NNVS) on the squared error, from Glorot's weights."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.vehicle_network import HIDDEN_LAYERS, WIDTH, VehicleNetwork
from vgatewayd.learning.models.adam import Adam, cosine_rates

_BATCH = 128
_RATE, _LONGEST_GRADIENT = 2e-2, 1.0


def train_vehicle_network(
    results: Array,
    targets: Array,
    weights: Array | None = None,
    *,
    seed: int = 0,
    steps: int = 3000,
) -> VehicleNetwork:
    """Learn `targets[row]` in -1..1 from the parts' finite `results[row, part]`."""
    random = np.random.default_rng(seed)
    chances = None if weights is None else weights.astype(float) / weights.sum(dtype=float)
    batches = random.choice(len(results), (steps, _BATCH), p=chances)
    start = initial_network(results.shape[1], random)
    adam = Adam([array.shape for array in start])
    network, gradient = (
        VehicleNetwork(*(array[0] for array in own)) for own in (adam.weights, adam.gradients)
    )
    for array, first in zip(network, start, strict=True):
        array[:] = first
    results, targets = results.astype(np.float32), targets.astype(np.float32)
    for rate, rows in zip(cosine_rates(_RATE, steps), batches, strict=True):
        differentiate(network, results[rows], targets[rows], gradient)
        adam.step(rate, 0.0, _LONGEST_GRADIENT)
    return VehicleNetwork(*(array.copy() for array in network))


def initial_network(parts: int, random: np.random.Generator) -> VehicleNetwork:
    def glorot(*shape: int) -> Array:
        limit = np.sqrt(6 / (shape[-1] + shape[-2]))
        return random.uniform(-limit, limit, shape).astype(np.float32)

    return VehicleNetwork(
        first=glorot(WIDTH, parts),
        hidden=glorot(HIDDEN_LAYERS - 1, WIDTH, WIDTH),
        bias=np.zeros((HIDDEN_LAYERS, WIDTH), np.float32),
        last=glorot(1, WIDTH),
        last_bias=np.zeros(1, np.float32),
    )


def forward(network: VehicleNetwork, results: Array) -> list[Array]:
    """The inputs and then each layer's nodes, all as [row, node]."""
    nodes = [results]
    for weights, bias in _layers(network):
        nodes.append(np.tanh(nodes[-1] @ weights.T + bias))
    return nodes


def differentiate(
    network: VehicleNetwork, results: Array, targets: Array, gradient: VehicleNetwork
) -> None:
    nodes = forward(network, results)
    slopes = 2 * (nodes[-1] - targets[:, None]) / len(targets)
    for (weights, _), (by_weights, by_bias) in zip(
        _layers(network)[::-1], _layers(gradient)[::-1], strict=True
    ):
        slopes = slopes * (1 - nodes.pop() ** 2)
        by_weights[:], by_bias[:] = slopes.T @ nodes[-1], slopes.sum(axis=0)
        slopes = slopes @ weights


def _layers(network: VehicleNetwork) -> list[tuple[Array, Array]]:
    weights = network.first, *network.hidden, network.last
    return list(zip(weights, [*network.bias, network.last_bias], strict=True))
