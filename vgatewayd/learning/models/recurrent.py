"""Trains the LSTM with deep gates (PSM), by truncated back-propagation through time.

JAX compiles once for each shape, so networks are padded with zeros to a few sizes. A node with no
weight in or out gets no gradient: the padding stays zero, and is cut off afterwards.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.matmul import LEAK
from vgatewayd.diagnosis.model.recurrent import (
    CANDIDATE,
    EXTRA_WIDTH,
    FORGET,
    GATES,
    HIDDEN_LAYERS,
    INPUT,
    OUTPUT,
    Recurrent,
)

_LANES = 32  # segments of a batch
_SPAN = 16  # windows of a segment
_JUMP_CHANCE = 0.3  # Otherwise a lane reads on with its memory, as it will have to in service.
_PADDING = 8
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


def train_recurrent(
    inputs: Array,
    targets: Array,
    weights: Array | None = None,
    *,
    seed: int = 0,
    steps: int = 400,
    rate: float = 4e-3,
    decay: float = 0.05,
) -> Recurrent:
    """Learn `targets[window, part]` in -1..1 from `inputs[window, n]`, both in order of time.

    Inputs are finite and of about unit size. Drives are simply joined end to end. A target counts
    by its entry in `weights[window, part]`; where that is 0 it may be NaN.
    """
    random = np.random.default_rng(seed)
    weights = np.broadcast_to(1.0 if weights is None else weights, targets.shape)
    count, parts = inputs.shape[1], targets.shape[1]
    padded_count, padded_parts = (-(-size // _PADDING) * _PADDING for size in (count, parts))
    # The inputs are padded in front and the parts behind, so that the real ones stay adjacent.
    skipped = padded_count - count
    start = initial_network(count, parts, random)
    places = Recurrent(*(tuple(map(slice, array.shape)) for array in start))  # type: ignore[arg-type]
    first_place = (slice(GATES), slice(skipped, padded_count + parts), places.first[2])
    places = places._replace(first=first_place)  # type: ignore[arg-type]
    network = Recurrent(*(np.zeros(shape, "f4") for shape in _shapes(padded_count, padded_parts)))
    for padded, place, array in zip(network, places, start, strict=True):
        padded[place] = array

    moments = jax.jit(_OPTIMISER.init)(network)
    state = np.zeros((2, _LANES, padded_parts), np.float32)
    # A segment is drawn as often as its middle has a target at all.
    labelled = np.flatnonzero(weights.any(axis=1))
    scale = 1 / (weights.sum(dtype=float) / len(labelled) * _LANES * _SPAN)
    positions = np.zeros(_LANES, int)
    for step in range(steps):
        jumps = random.random(_LANES) < (_JUMP_CHANCE if step else 1)
        positions = np.where(jumps, random.choice(labelled, _LANES) - _SPAN // 2, positions + _SPAN)
        rows = (positions + np.arange(_SPAN)[:, None]) % len(inputs)
        batch = (
            _pad(inputs[rows], skipped, 0),
            _pad(np.nan_to_num(targets[rows]), 0, padded_parts - parts),
            _pad(weights[rows] * scale, 0, padded_parts - parts),
        )
        state = np.where(jumps[:, None], np.float32(0), state)
        step_rate = rate * min((step + 1) / 20, 1, 2 * (1 - step / steps))
        network, moments, state = _descend(network, moments, state, batch, step_rate, decay)
    return Recurrent(
        *(np.array(array)[at].copy() for array, at in zip(network, places, strict=True))
    )


def initial_network(count: int, parts: int, random: np.random.Generator) -> Recurrent:
    """He's weights, and gates that start open: half-shut ones could not give a score past ±0.4."""
    network = Recurrent(*(np.zeros(shape, np.float32) for shape in _shapes(count, parts)))
    for layer, gain in ((network.first, 1), (network.hidden, 2), (network.last.mT, 0.01)):
        layer[:] = random.normal(0, np.sqrt(gain / layer.shape[-2]), layer.shape)
    network.last_bias[[FORGET, INPUT, OUTPUT]] = [[1], [0], [3]]
    return network


def unroll(network: Recurrent, state: Any, inputs: Any) -> tuple[Any, Any]:
    """The last `state[2, lane, part]` and all scores, for `inputs[window, lane, n]`."""

    def advance(state: Any, window: Any) -> tuple[Any, Any]:
        score, cell = state
        nodes = jnp.concatenate([window, score], axis=1)
        nodes = nodes @ network.first + network.first_bias[:, None]
        for weights, bias in later_layers:
            nodes = jax.nn.leaky_relu(nodes, LEAK) @ weights + bias[:, None]
        opened = jax.nn.sigmoid(nodes)
        cell = opened[FORGET] * cell + opened[INPUT] * jnp.tanh(nodes[CANDIDATE])
        score = opened[OUTPUT] * jnp.tanh(cell)
        return jnp.stack([score, cell]), score

    later_layers = [
        (network.hidden[:, layer], network.hidden_bias[:, layer])
        for layer in range(HIDDEN_LAYERS - 1)
    ] + [(network.last.mT, network.last_bias)]
    return jax.lax.scan(advance, state, inputs)


@jax.jit
def _descend(
    network: Recurrent, moments: Any, state: Any, batch: Any, rate: float, decay: float
) -> tuple[Recurrent, Any, Any]:
    inputs, targets, weights = batch

    def loss(network: Recurrent) -> tuple[Any, Any]:
        # Cross-entropy has the same optimum as the paper's squared error, but keeps its slope
        # where a score is saturated on the wrong side, as it soon is for a rare fault.
        last_state, scores = unroll(network, state, inputs)
        scores *= 0.999
        likelihood = (1 + targets) * jnp.log1p(scores) + (1 - targets) * jnp.log1p(-scores)
        return -(weights * likelihood).sum(), last_state

    gradient, last_state = jax.grad(loss, has_aux=True)(network)
    change, moments = _OPTIMISER.update(gradient, moments)
    network = jax.tree.map(lambda old, by: old - rate * (by + decay * old), network, change)
    return network, moments, last_state


def _shapes(count: int, parts: int) -> list[tuple[int, ...]]:
    width = count + EXTRA_WIDTH
    hidden = (GATES, HIDDEN_LAYERS - 1, width)
    first, last = (GATES, width), (GATES, parts)
    return [(GATES, count + parts, width), first, (*hidden, width), hidden, (*last, width), last]


def _pad(array: Array, before: int, after: int) -> Array:
    return np.pad(array.astype(np.float32), ((0, 0), (0, 0), (before, after)))
