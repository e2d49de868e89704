"""Trains the vehicle's network (NNVS) on the squared error, from Glorot's weights."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.vehicle_network import HIDDEN_LAYERS, WIDTH, VehicleNetwork

_BATCH = 128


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
    network = _fit(start, results.astype(np.float32), targets.astype(np.float32), batches)
    return VehicleNetwork(*map(np.array, network))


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


def forward(network: VehicleNetwork, results: Any) -> Any:
    nodes = results
    layers = [network.first, *network.hidden, network.last]
    for weights, bias in zip(layers, [*network.bias, network.last_bias], strict=True):
        nodes = jnp.tanh(nodes @ weights.T + bias)
    return nodes[:, 0]


@jax.jit
def _fit(network: VehicleNetwork, results: Any, targets: Any, batches: Any) -> VehicleNetwork:
    optimiser = optax.adam(optax.cosine_decay_schedule(1e-2, len(batches)))

    def loss(network: VehicleNetwork, rows: Any) -> Any:
        return jnp.mean((forward(network, results[rows]) - targets[rows]) ** 2)

    def descend(carried: Any, rows: Any) -> tuple[Any, None]:
        network, moments = carried
        change, moments = optimiser.update(jax.grad(loss)(network, rows), moments)
        return (optax.apply_updates(network, change), moments), None

    (network, _), _ = jax.lax.scan(descend, (network, optimiser.init(network)), batches)
    return network
