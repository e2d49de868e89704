"""A trained steering model: its file, its predictions and its saliency maps."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors.numpy import load_file, save

from vgatewayd.assist.steering.design import NetworkDesign
from vgatewayd.assist.steering.header import KEY, MEND, SteeringHeader, read_header
from vgatewayd.assist.steering.networks import Pass, Weights, initial_weights
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array

_BATCH = 5


@dataclass(frozen=True)
class SteeringModel:
    header: SteeringHeader
    weights: Weights

    def curvatures(self, crops: Array) -> Array:
        """The advice in 1/m. Batches have one or two sizes, since each size is compiled anew."""
        size = _BATCH if len(crops) > 1 else 1
        padded = np.resize(crops, (-(-len(crops) // size), size, *crops.shape[1:]))
        advice = [_advise(self.header.design, self.weights, batch) for batch in padded]
        return np.concatenate(advice)[: len(crops)] * self.header.unit

    def saliency(self, crop: Array) -> Array:
        """How much each pixel sways the advice: the size of its gradient."""
        return np.asarray(_saliency(self.header.design, self.weights, crop.astype(np.float32)))

    def save(self, path: Path) -> None:
        weights = {name: np.asarray(array) for name, array in self.weights.items()}
        path.write_bytes(save(weights, {KEY: self.header.model_dump_json()}))


def load_model(path: Path) -> SteeringModel:
    header, weights = read_header(path), load_file(path)
    expected = initial_weights(header.design, np.random.default_rng(0))
    fits = jax.tree.map(np.shape, weights) == jax.tree.map(np.shape, expected)
    if not fits or not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{path}: the steering model's weights are damaged; {MEND}")
    return SteeringModel(header, jax.device_put(weights))


@partial(jax.jit, static_argnums=0)
def _advise(design: NetworkDesign, weights: Weights, crops: Any) -> Any:
    return Pass(design, weights)(crops)


@partial(jax.jit, static_argnums=0)
def _saliency(design: NetworkDesign, weights: Weights, crop: Any) -> Any:
    return abs(jax.grad(lambda pixels: Pass(design, weights)(pixels[None])[0])(crop)).sum(axis=2)
