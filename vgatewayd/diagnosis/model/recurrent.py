"""The part self-diagnosis module (PSM): an LSTM whose four gates are deep networks.

Each gate reads a window's n inputs and the last scores, through four hidden layers of n + 16 leaky
ReLUs. The LSTM has one cell for each part, and a cell's output is that part's score.
"""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel
from vgatewayd.diagnosis.model.layers import dense, sigmoid, tanh
from vgatewayd.diagnosis.model.matmul import leaky_layer

GATES = 4
FORGET, INPUT, CANDIDATE, OUTPUT = range(GATES)
SCORE, CELL = range(2)
HIDDEN_LAYERS = 4
EXTRA_WIDTH = 16


class Recurrent(NamedTuple):
    first: Array  # [gate, inputs + parts, width]
    first_bias: Array  # [gate, width]
    hidden: Array  # [gate, layer, from, to], from each hidden layer to the next
    hidden_bias: Array  # [gate, layer, width]
    last: Array  # [gate, part, width]
    last_bias: Array  # [gate, part]


def fresh_state(network: Recurrent, lanes: int = 1) -> Array:
    """The memory at the start of a drive. Lanes are separate histories through the same network."""
    return np.zeros((2, lanes, network.last.shape[1]), np.float32)


@kernel
def recurrent_scores(network: Recurrent, inputs: Array, state: Array) -> Array:
    """Scores `[window, lane, part]` for finite `inputs[window, lane, n]`. Advances the state."""
    first, first_bias, hidden, hidden_bias, last, last_bias = network
    windows, lanes, count = inputs.shape
    _, parts, width = last.shape
    scores = np.empty((windows, lanes, parts), np.float32)
    gates = np.empty((GATES, lanes, parts), np.float32)
    joined = np.empty((lanes, count + parts), np.float32)
    nodes = np.empty((HIDDEN_LAYERS, lanes, width), np.float32)
    for window in range(windows):
        for lane in range(lanes):
            for column in range(count):
                joined[lane, column] = inputs[window, lane, column]
            for part in range(parts):
                joined[lane, count + part] = state[SCORE, lane, part]
        for gate in range(GATES):
            leaky_layer(first[gate], first_bias[gate], joined, nodes[0])
            for layer in range(HIDDEN_LAYERS - 1):
                weights, bias = hidden[gate, layer], hidden_bias[gate, layer]
                leaky_layer(weights, bias, nodes[layer], nodes[layer + 1])
            dense(last[gate], last_bias[gate], nodes[-1], gates[gate])
        for lane in range(lanes):
            for part in range(parts):
                kept = sigmoid(gates[FORGET, lane, part]) * state[CELL, lane, part]
                added = sigmoid(gates[INPUT, lane, part]) * tanh(gates[CANDIDATE, lane, part])
                score = sigmoid(gates[OUTPUT, lane, part]) * tanh(kept + added)
                state[CELL, lane, part] = kept + added
                state[SCORE, lane, part] = scores[window, lane, part] = score
    return scores
