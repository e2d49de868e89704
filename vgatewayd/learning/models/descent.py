"""Fits virtual sensors' networks by Adam, several at once.

The loss is the negative log likelihood of a normal error with wider tails.
"""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import INPUTS
from vgatewayd.diagnosis.model.virtual_sensors import LOG_STD_LIMIT
from vgatewayd.learning.models.adam import Adam, cosine_rates

OUTLIER = 3.0  # standard deviations, past which an error's cost grows only linearly
_RATE, _DECAY, _LONGEST_GRADIENT = 1e-2, 0.1, 2.0


class Networks(NamedTuple):
    """As in `VirtualSensors`, with the network as the first axis."""

    first: Array
    second: Array
    last: Array
    bias: Array


def shapes(width: int) -> list[tuple[int, ...]]:
    return [(width + 1, INPUTS), (width, width), (3, width), ()]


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
    adam = Adam(shapes(width), len(targets))
    networks, gradient = Networks(*adam.weights), Networks(*adam.gradients)
    networks.first[:, :-1] = random.normal(0, INPUTS**-0.5, (width, INPUTS))
    networks.second[:] = random.normal(0, width**-0.5, (width, width))
    each = np.arange(len(targets))[:, None]
    for rate, rows in zip(cosine_rates(_RATE, len(batches)), batches, strict=True):
        differentiate(networks, inputs.take(rows, 0), targets[each, rows], float(floor), gradient)
        adam.step(rate, _DECAY, _LONGEST_GRADIENT)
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
