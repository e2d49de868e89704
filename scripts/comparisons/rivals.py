"""The plain networks that the papers compare with, in JAX. All train alike, on cross-entropy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from comparisons.scoring import Predict

from vgatewayd.core.frames import Array

_WIDTH = 64
_MEMORY = 32
_KERNEL = 5
_BATCH = 64
_STEPS = 800


class Rival(NamedTuple):
    shapes: Callable[[int, int], list[tuple[int, ...]]]  # of its layers, for [steps, channels]
    encode: Callable[[Any, Any], Any]  # from its layers and `[row, step, channel]`, to nodes


def _perceptron(layers: Any, rows: Any) -> Any:
    nodes = rows.reshape(len(rows), -1)
    for weights, bias in layers:
        nodes = jax.nn.relu(nodes @ weights + bias)
    return nodes


def _convolution(layers: Any, maps: Any) -> Any:
    for weights, bias in layers:
        starts = np.arange(0, maps.shape[1] - _KERNEL + 1, 2)
        patches = maps[:, starts[:, None] + np.arange(_KERNEL)].reshape(len(maps), len(starts), -1)
        maps = jax.nn.relu(patches @ weights + bias)
    return maps.mean(axis=1)


def _lstm(layers: Any, rows: Any) -> Any:
    [(weights, bias)] = layers

    def advance(state: Any, step: Any) -> tuple[Any, Any]:
        output, cell = state
        gates = jnp.concatenate([step, output], axis=1) @ weights + bias
        forget, admit, candidate, show = jnp.split(gates, 4, axis=1)
        cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        output = jax.nn.sigmoid(show) * jnp.tanh(cell)
        return (output, cell), output

    blank = jnp.zeros((len(rows), _MEMORY))
    return jax.lax.scan(advance, (blank, blank), rows.swapaxes(0, 1))[1].mean(axis=0)


MLP = Rival(lambda steps, channels: [(steps * channels, _WIDTH), (_WIDTH, _WIDTH)], _perceptron)
CNN = Rival(lambda _, channels: [(_KERNEL * channels, 32), (_KERNEL * 32, 32)], _convolution)
LSTM = Rival(lambda _, channels: [(channels + _MEMORY, 4 * _MEMORY)], _lstm)


def train_rival(rival: Rival, inputs: Array, labels: Array, seed: int) -> Predict:
    """Learn the classes 0, 1, ... from `inputs[row, step, channel]`."""
    random = np.random.default_rng(seed)

    def layer(*shape: int) -> tuple[Array, Array]:
        return random.normal(0, shape[0] ** -0.5, shape).astype("f4"), np.zeros(shape[1], "f4")

    layers = [layer(*shape) for shape in rival.shapes(*inputs.shape[1:])]
    width = jax.eval_shape(rival.encode, layers, inputs[:1]).shape[1]
    layers.append(layer(width, labels.max() + 1))
    moments = _OPTIMISER.init(layers)
    for rows in random.integers(len(inputs), size=(_STEPS, _BATCH)):
        layers, moments = _descend(rival, layers, moments, inputs[rows], labels[rows])
    return lambda rows: np.asarray(_logits(rival, layers, rows)).argmax(axis=1)


_OPTIMISER = optax.adamw(optax.cosine_decay_schedule(5e-3, _STEPS), weight_decay=0.05)


@jax.jit(static_argnums=0)
def _logits(rival: Rival, layers: Any, rows: Any) -> Any:
    *body, (weights, bias) = layers
    return rival.encode(body, rows) @ weights + bias


@jax.jit(static_argnums=0)
def _descend(rival: Rival, layers: Any, moments: Any, rows: Any, labels: Any) -> tuple[Any, Any]:
    def loss(layers: Any) -> Any:
        logits = _logits(rival, layers, rows)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    change, moments = _OPTIMISER.update(jax.grad(loss)(layers), moments, layers)
    return optax.apply_updates(layers, change), moments
