"""PilotNet and DroNet: from a 66 × 200 picture to one number."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vgatewayd.assist.steering.design import NetworkDesign
from vgatewayd.assist.steering.pictures import HEIGHT, WIDTH

Weights = dict[str, Any]

_NORM_MEMORY = 0.95


class Pass:
    """One forward pass. With a random key it trains, using dropout and batch statistics.

    A network is written once, as calls of these layers. Each takes its weights by its place in
    that order, so a subclass can make the weights up instead.
    """

    def __init__(self, design: NetworkDesign, weights: Weights, key: Any = None) -> None:
        self.design, self.weights, self.key = design, weights, key
        self.activate: Callable[[Any], Any] = getattr(jax.nn, design.activation)
        self.statistics: Weights = {}  # the batch norms' new running averages
        self.layer = 0

    def __call__(self, pictures: Any) -> Any:
        network = {"pilotnet": _pilotnet, "dronet": _dronet}[self.design.network]
        return network(self, pictures / 64 - 2)[:, 0]

    def weight(self, role: str, *shape: int) -> Any:
        return self.weights[f"{self.layer}.{role}"]

    def convolve(self, maps: Any, channels: int, size: int, stride: int, padding: str) -> Any:
        self.layer += 1
        kernel = self.weight("kernel", size, size, maps.shape[-1], channels)
        maps = jax.lax.conv_general_dilated(
            maps, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return maps + self.weight("bias", channels)

    def connect(self, nodes: Any, width: int, role: str = "kernel") -> Any:
        self.layer += 1
        nodes = nodes.reshape(len(nodes), -1)
        return nodes @ self.weight(role, nodes.shape[1], width) + self.weight("bias", width)

    def normalise(self, maps: Any) -> Any:
        self.layer += 1
        channels = maps.shape[-1]
        mean, variance = self.weight("mean", channels), self.weight("variance", channels)
        if self.key is not None:
            running = {"mean": mean, "variance": variance}
            mean, variance = maps.mean((0, 1, 2)), maps.var((0, 1, 2))
            for (role, old), new in zip(running.items(), (mean, variance), strict=True):
                self.statistics[f"{self.layer}.{role}"] = new + _NORM_MEMORY * (old - new)
        maps = (maps - mean) * jax.lax.rsqrt(variance + 1e-3)
        return maps * self.weight("gain", channels) + self.weight("bias", channels)

    def drop_out(self, nodes: Any) -> Any:
        if self.key is None or not self.design.dropout:
            return nodes
        share = 1 - self.design.dropout
        kept = jax.random.bernoulli(jax.random.fold_in(self.key, self.layer), share, nodes.shape)
        return nodes * kept / share


def _pilotnet(run: Pass, nodes: Any) -> Any:
    for channels, size, stride in ((24, 5, 2), (36, 5, 2), (48, 5, 2), (64, 3, 1), (64, 3, 1)):
        nodes = run.activate(run.convolve(nodes, channels, size, stride, "VALID"))
    for width in (100, 50, 10):
        nodes = run.activate(run.connect(run.drop_out(nodes), width))
    return run.connect(nodes, 1, "readout")


def _dronet(run: Pass, maps: Any) -> Any:
    maps = _pool(run.convolve(maps, 32, 5, 2, "SAME"))
    for channels in (32, 64, 128):
        branch = run.convolve(run.activate(run.normalise(maps)), channels, 3, 2, "SAME")
        branch = run.convolve(run.activate(run.normalise(branch)), channels, 3, 1, "SAME")
        maps = branch + run.convolve(maps, channels, 1, 2, "SAME")
    return run.connect(run.drop_out(run.activate(maps)), 1, "readout")


def _pool(maps: Any) -> Any:
    return jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "VALID")


def initial_weights(design: NetworkDesign, random: np.random.Generator) -> Weights:
    weights: Weights = {}

    class FirstPass(Pass):
        def weight(self, role: str, *shape: int) -> Any:
            std = {"kernel": 1.2, "readout": 0.1}.get(role, 0) / np.sqrt(np.prod(shape[:-1]))
            values = random.normal(role in ("gain", "variance"), std, shape)
            return weights.setdefault(f"{self.layer}.{role}", values.astype(np.float32))

    jax.eval_shape(FirstPass(design, {}).__call__, np.zeros((1, HEIGHT, WIDTH, 3), np.float32))
    return weights
