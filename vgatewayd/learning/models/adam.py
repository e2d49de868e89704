"""Adam with decoupled weight decay, which trains all the networks."""

import math
from collections.abc import Sequence

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import vector_kernel

_TINY = np.float32(1e-20)


class Adam:
    """Holds `count` networks that are made of arrays of these shapes, and their gradients.

    The caller sets the first `weights`, and fills in `gradients` before each step. Each of their
    arrays has the network as its first axis.
    """

    def __init__(self, shapes: Sequence[tuple[int, ...]], count: int = 1) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        self._steps = 0
        self._tables = np.zeros((4, count, sum(sizes)), np.float32)
        self.weights, self.gradients = (
            [
                columns.reshape(count, *shape)
                for columns, shape in zip(
                    np.split(table, np.cumsum(sizes), 1), shapes, strict=False
                )
            ]
            for table in self._tables[:2]
        )

    def step(self, rate: float, decay: float, longest: float) -> None:
        """Each network's gradient is first clipped to the length `longest`."""
        self._steps += 1
        _descend(self._tables, rate * math.sqrt(1 - 0.99**self._steps), 1 - rate * decay, longest)


def cosine_rates(peak: float, steps: int) -> list[float]:
    """A rate for each step, which rises over the first tenth and then falls to nothing."""
    shares = np.arange(1, steps + 1) / steps
    return list(peak * np.minimum(10 * shares, 1) * (1 + np.cos(np.pi * shares)) / 2)


@vector_kernel
def _descend(tables: Array, rate: float, kept: float, longest: float) -> None:
    for network in range(tables.shape[1]):
        weights, gradient = tables[0, network], tables[1, network]
        moments, powers = tables[2, network], tables[3, network]
        squares = np.float32(0)
        for k in range(len(gradient)):
            squares += gradient[k] * gradient[k]
        clip = np.float32(1 / max(math.sqrt(squares) / longest, 1))
        for k in range(len(weights)):
            slope = gradient[k] * clip
            # Without `_TINY`, a dead node's numbers would become denormal, and very slow.
            moments[k] += np.float32(0.1) * (slope - moments[k]) + _TINY
            powers[k] += np.float32(0.01) * (slope * slope - powers[k]) + _TINY
            change = moments[k] / (np.sqrt(powers[k]) + np.float32(1e-8))
            weights[k] = weights[k] * np.float32(kept) - np.float32(rate) * change
