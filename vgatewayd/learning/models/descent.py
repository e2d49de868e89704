"""Fits virtual sensors' networks by Adam, several at once.

The gradient is written out, since for networks this small JAX spends most of its time between the
products. The loss is the negative log likelihood of a normal error with wider tails.
"""

import math
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import INPUTS
from vgatewayd.diagnosis.model.virtual_sensors import LOG_STD_LIMIT

OUTLIER = 3.0  # standard deviations, past which an error's cost grows only linearly
_RATE, _DECAY, _LONGEST_GRADIENT = 1e-2, 0.1, 2.0


class Networks(NamedTuple):
    """As in `VirtualSensors`, with the network as the first axis."""

    first: Array
    second: Array
    last: Array
    bias: Array


def views(flat: Array, width: int) -> Networks:
    first, second, last, bias = np.split(flat, np.cumsum(_sizes(width))[:-1], axis=1)
    second, last = (layer.reshape(len(flat), -1, width) for layer in (second, last))
    return Networks(first.reshape(len(flat), -1, INPUTS), second, last, bias[:, 0])


def _sizes(width: int) -> list[int]:
    return [(width + 1) * INPUTS, width * width, 3 * width, 1]


def fit(
    inputs: Array,
    targets: Array,
    floor: float,
    batches: Array,
    width: int,
    random: np.random.Generator,
) -> tuple[Networks, Array]:
    """Learn `targets[network, row]` on the rows `batches[step, network]`.

    Also gives the slopes of the expected value, as [network, row of a batch, input].
    """
    weights, change, moment, power = np.zeros((4, len(targets), sum(_sizes(width))), np.float32)
    networks, gradient = views(weights, width), views(change, width)
    networks.first[:, :-1] = random.normal(0, INPUTS**-0.5, (width, INPUTS))
    networks.second[:] = random.normal(0, width**-0.5, (width, width))
    each = np.arange(len(targets))[:, None]
    for step, rows in enumerate(batches, 1):
        differentiate(networks, inputs.take(rows, 0), targets[each, rows], float(floor), gradient)
        change /= np.maximum(np.sqrt(np.vecdot(change, change)) / _LONGEST_GRADIENT, 1)[:, None]
        moment += 0.1 * (change - moment)
        power += 0.01 * (change * change - power)
        share = step / len(batches)
        rate = _RATE * min(10 * share, 1) * (1 + math.cos(math.pi * share)) / 2
        weights *= 1 - rate * _DECAY
        weights -= rate * math.sqrt(1 - 0.99**step) * moment / (np.sqrt(power) + 1e-8)
        if step % 64 == 0:  # A dead node's numbers would become denormal, and very slow.
            moment[np.abs(moment) < 1e-20] = power[power < 1e-30] = 0
    early, late, _, _ = forward(networks, inputs[batches[-1]])
    back = ((late > 0) * networks.last[:, 1:2]) @ networks.second * (early > 0)
    return networks, back @ networks.first[:, :-1] + networks.first[:, -1:]


def forward(networks: Networks, inputs: Array) -> tuple[Array, ...]:
    """Both hidden layers, the expected value, and the log of its standard deviation."""
    first, second, last, bias = networks
    early = np.maximum(inputs @ first[:, :-1].mT, 0)
    late = np.maximum(early @ second.mT + last[:, :1], 0)
    outputs = late @ last[:, 1:].mT
    linear = (inputs @ first[:, -1:].mT)[..., 0]
    return early, late, outputs[..., 0] + linear, outputs[..., 1] + bias[:, None]


def differentiate(
    networks: Networks, inputs: Array, targets: Array, floor: float, gradient: Networks
) -> None:
    early, late, value, log_std = forward(networks, inputs)
    limited = np.minimum(np.maximum(log_std, -LOG_STD_LIMIT), LOG_STD_LIMIT)
    std = np.exp(limited) + floor
    misses = (targets - value) / std
    pull = np.minimum(np.maximum(misses, -OUTLIER), OUTLIER)
    by_std = (1 - pull * misses) * (1 - floor / std)
    by_std *= by_std * (log_std - limited) >= 0  # Past a limit, only the way back counts.
    outputs = np.stack([-pull / std, by_std], axis=2) / targets.shape[1]
    by_late = (outputs @ networks.last[:, 1:]) * (late > 0)
    by_early = (by_late @ networks.second) * (early > 0)
    gradient.first[:, :-1] = by_early.mT @ inputs
    gradient.first[:, -1:] = outputs[..., :1].mT @ inputs
    gradient.second[:] = by_late.mT @ early
    gradient.last[:, 0] = np.ones(targets.shape[1], np.float32) @ by_late
    gradient.last[:, 1:] = outputs.mT @ late
    gradient.bias[:] = outputs[..., 1].sum(axis=1)
