"""Virtual sensors: small networks that say what a signal should read, and how sure they are.

Each signal gets three opinions, since no single one can tell the culprit from its victims.
"""

import math
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel, vector_kernel
from vgatewayd.diagnosis.model.inputs import (
    ANCHOR,
    DOUBT,
    ELAPSED,
    INPUTS,
    LEVEL,
    MOST_NOVELTY,
    PARTNERS,
    Profile,
    gather,
    is_stale,
)
from vgatewayd.diagnosis.model.readings import AGE, TRAVEL, VALUE

BY_PARTNERS = 0  # from the signals that tell most about it
BY_OUTSIDERS = 1  # from other parts alone, and from no twin, so that a shared fault shows
BY_OWN_PAST = 2  # from its last reading and how its partners have moved since
OPINIONS = 3
LOG_SPREAD_LIMIT = 4.0
# The weather where a drive begins, such as a garage, may be far from that on the road.
_GARAGE, _GARAGE_FADES_S = 0.35, 600.0
# However sure a network is, an error too small to matter stays small.
_LEAST_SHARE, _LEAST_SPREAD = 0.2, 0.004  # of its usual error; of the signal's spread

EXPECTED, SPREAD, CLEAR_SPREAD = range(3)  # of an opinion; the last leaves out all doubt


class VirtualSensors(NamedTuple):
    """Every array begins with [signal, opinion]."""

    partners: Array  # [PARTNERS], rows of the memory
    reliance: Array  # [PARTNERS + 1], how far the opinion moves with each partner, and the anchor
    first: Array  # [width + 1, INPUTS]; the last row is a linear path to the expected value
    second: Array  # [width, width]
    last: Array  # [3, width]: the second layer's biases; weights to the value; to the log spread
    error: Array  # [], the usual size of its error, by which the outputs are scaled
    log_spread: Array  # [], the bias of the log spread


@vector_kernel
def network_outputs(
    first: Array, second: Array, last: Array, inputs: Array, hidden: Array
) -> tuple[float, float]:
    width = len(second)
    for unit in range(width + 1):
        total = np.float32(0)
        for k in range(INPUTS):
            total += first[unit, k] * inputs[k]
        hidden[unit] = total if unit == width or total > 0 else 0
    value = log_spread = 0.0
    for unit in range(width):
        total = last[0, unit]
        for k in range(width):
            total += second[unit, k] * hidden[k]
        if total > 0:
            value += last[1, unit] * total
            log_spread += last[2, unit] * total
    return value, log_spread


@kernel
def predict(
    sensors: VirtualSensors,
    profile: Profile,
    memory: Array,
    reading: Array,
    opinions: Array,
    inputs: Array,
    hidden: Array,
) -> None:
    """Renew the opinions on each signal that has a new reading, or needs a stand-in."""
    partners, reliance, first, second, last, error, bias = sensors
    low, high, quantum = profile.low, profile.high, profile.quantum
    period, slow, judged = profile.period, profile.slow, profile.judged
    count = len(reading)
    for i in range(count):
        missing = math.isnan(reading[i, VALUE]) or is_stale(reading[i, AGE], period[i])
        if not judged[i] or (math.isnan(reading[i, TRAVEL]) and not missing):
            continue
        own, age = count + i, 0.0 if missing else reading[i, AGE]
        novelty = max(low[i] - memory[own, ANCHOR], memory[own, ANCHOR] - high[i], 0.0)
        further = max(low[i] - memory[own, LEVEL], memory[own, LEVEL] - high[i], 0.0)
        garage = _GARAGE * math.exp(-memory[own, ELAPSED] / _GARAGE_FADES_S)
        weather = (min(further, MOST_NOVELTY) + garage) * profile.seasonal[i]
        for kind in range(OPINIONS):
            gather(memory, partners[i, kind], own, age, slow[i], inputs)
            value, log_spread = network_outputs(
                first[i, kind], second[i, kind], last[i, kind], inputs, hidden
            )
            value = value * error[i, kind] + hidden[len(hidden) - 1]
            log_spread = min(max(log_spread + bias[i, kind], -LOG_SPREAD_LIMIT), LOG_SPREAD_LIMIT)
            spread = error[i, kind] * math.exp(log_spread) + quantum[i] / 2
            spread = max(spread, _LEAST_SHARE * error[i, kind], _LEAST_SPREAD)
            variance = spread**2 + (reliance[i, kind, PARTNERS] * novelty) ** 2
            for slot in range(PARTNERS):
                if partners[i, kind, slot] >= 0:
                    doubt = memory[partners[i, kind, slot], DOUBT]
                    variance += (reliance[i, kind, slot] * doubt) ** 2
            if kind == BY_OWN_PAST:
                value += memory[own, LEVEL]
            else:
                variance += weather**2
            opinions[i, kind, EXPECTED] = value
            opinions[i, kind, SPREAD] = math.sqrt(variance)
            opinions[i, kind, CLEAR_SPREAD] = spread


def influences(sensors: VirtualSensors) -> Array:
    """[signal, other]: how far the signal's expected value moves with the other."""
    count = len(sensors.partners)
    table = np.zeros((count, count + 1), np.float32)  # The last column takes the empty slots.
    partners, reliance = sensors.partners[:, BY_PARTNERS], sensors.reliance[:, BY_PARTNERS]
    np.put_along_axis(table, partners, reliance[:, :PARTNERS], axis=1)
    return table[:, :count]
