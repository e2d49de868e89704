"""The network that tells whether two sightings are of one obstacle.

It has one hidden layer and one output. `scripts/train-parking` finds its weights with a genetic
algorithm.
"""

import json
from functools import cache

import numpy as np

from vgatewayd import DATA
from vgatewayd.assist.parking.geometry import arcs
from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import vector_kernel

WEIGHTS_FILE = DATA / "parking-network.json"
VERSION = 1
INPUTS, HIDDEN = 8, 6
NEURON_WEIGHTS = INPUTS + 2  # then its bias, and its weight in the output
WEIGHTS = HIDDEN * NEURON_WEIGHTS + 1  # the last is the output's bias

TYPICAL_RADIUS_M = 0.15
NEAR_M = 0.7  # arcs that are further apart are never one obstacle


@cache
def trained_weights() -> Array:
    stored = json.loads(WEIGHTS_FILE.read_text())
    assert stored["version"] == VERSION
    return np.array(stored["weights"])


def near_pairs(sightings: Array) -> tuple[Array, Array, Array]:
    """The pairs that could be one obstacle: each one's two indices, and the network's inputs."""
    points = arcs(sightings, TYPICAL_RADIUS_M)
    middles = points[:, points.shape[1] // 2]
    slack = sightings["spread"] * (sightings["range"] + TYPICAL_RADIUS_M)
    apart = np.abs(middles[:, None] - middles)
    first, second = np.nonzero(np.triu(apart < slack[:, None] + slack + NEAR_M, 1))
    one, other = sightings[first], sightings[second]
    gap = np.minimum(_gap(points[first], other), _gap(points[second], one))
    same_sensor = one["sensor"] == other["sensor"]
    inputs = [
        4 * gap,
        2 * apart[first, second],
        2 * np.minimum(slack[first], slack[second]),
        np.maximum(slack[first], slack[second]),
        same_sensor,
        same_sensor & (one["time"] == other["time"]),
        2 * np.minimum(np.abs(one["time"] - other["time"]), 0.5),
        2 * np.abs(np.sin((one["bearing"] - other["bearing"]) / 2)),
    ]
    near = gap < NEAR_M
    return first[near], second[near], np.ascontiguousarray(np.column_stack(inputs)[near])


def _gap(points: Array, sightings: Array) -> Array:
    """The least distance from each row of points to its sighting's arc."""
    arc = sightings[:, None]
    seen = (points - arc["origin"]) * np.exp(-1j * arc["bearing"])
    bearing = np.clip(np.angle(seen), -arc["spread"], arc["spread"])
    return np.abs(seen - (arc["range"] + TYPICAL_RADIUS_M) * np.exp(1j * bearing)).min(axis=1)


def sameness(weights: Array, inputs: Array) -> Array:
    """For each pair, the log odds that it is one obstacle."""
    outputs = np.empty(len(inputs))
    _forward(weights, inputs, outputs)
    return outputs


@vector_kernel
def _forward(weights: Array, inputs: Array, outputs: Array) -> None:
    for pair in range(len(inputs)):
        output = weights[WEIGHTS - 1]
        for neuron in range(0, WEIGHTS - 1, NEURON_WEIGHTS):
            total = weights[neuron + INPUTS]
            for index in range(INPUTS):
                total += weights[neuron + index] * inputs[pair, index]
            output += weights[neuron + INPUTS + 1] * max(total, 0.0)
        outputs[pair] = output
