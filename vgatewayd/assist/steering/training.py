"""Trains a steering model on pictures and curvatures, with balancing and augmentation."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np
import optax

from vgatewayd.assist.steering.design import NetworkDesign
from vgatewayd.assist.steering.header import SteeringHeader
from vgatewayd.assist.steering.model import SteeringModel
from vgatewayd.assist.steering.networks import Pass, Weights, initial_weights
from vgatewayd.assist.steering.pictures import HEIGHT, WIDTH
from vgatewayd.assist.steering.training_set import TrainingSet
from vgatewayd.core.frames import Array

_BINS = 25
_BATCH = 16
_SEGMENTS = 25
_WARM_UP = 0.05  # of the steps
_RATE = 1e-3
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class TrainingReport(NamedTuple):
    pictures: int
    training: int
    validation: int
    validation_error: float  # root mean square, in 1/m
    straight_error: float  # the same for always steering straight


def clone_driver(
    training_set: TrainingSet,
    header: SteeringHeader,
    *,
    steps: int,
    per_bin: int,
    mirror: bool,
    seed: int,
    progress: Callable[[range], Iterable[int]] = iter,
) -> tuple[SteeringModel, TrainingReport]:
    random = np.random.default_rng(seed)
    kept = trim_bins(training_set.curvatures, per_bin, random)
    # Whole segments are held out, since neighbouring pictures are nearly the same.
    held = np.arange(len(kept)) * _SEGMENTS // len(kept) % 5 == 2
    training, validation = kept[~held], kept[held]
    unit = max(_root_mean_square(training_set.curvatures[training]), 1e-6)
    weights = initial_weights(header.design, random)
    moments = jax.jit(_OPTIMISER.init)(weights)
    for step in progress(range(steps)):
        rows = random.choice(training, _BATCH)
        crops = np.stack([augment(training_set.crops[row], random) for row in rows])
        targets = (training_set.curvatures[rows] / unit).astype(np.float32)
        if mirror:
            crops[::2], targets[::2] = crops[::2, :, ::-1], -targets[::2]
        rate = _RATE * min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        key = random.integers(2**31)
        weights, moments = _descend(header.design, weights, moments, crops, targets, rate, key)
    model = SteeringModel(header.model_copy(update={"unit": unit}), weights)
    wanted = training_set.curvatures[validation]
    error = _root_mean_square(model.curvatures(training_set.crops[validation]) - wanted)
    sizes = len(training_set.crops), len(training), len(validation)
    return model, TrainingReport(*sizes, error, _root_mean_square(wanted))


def trim_bins(curvatures: Array, most: int, random: np.random.Generator) -> Array:
    """The indexes left when each bin keeps at most `most`, so that driving straight does not
    dominate.
    """
    extent = np.quantile(abs(curvatures), 0.99)
    bins = np.digitize(curvatures, np.linspace(-extent, extent, _BINS + 1)[1:-1])
    kept = [random.permutation(np.flatnonzero(bins == each))[:most] for each in range(_BINS)]
    return np.sort(np.concatenate(kept))


def augment(crop: Array, random: np.random.Generator) -> Array:
    """Zoom, pan up or down, and change the light. None of these changes the right steering."""
    zoom, pan = random.uniform(1, 1.1), random.uniform(-2, 2)
    warp = np.array([[zoom, 0, (1 - zoom) * (WIDTH - 1) / 2], [0, zoom, pan]])
    crop = cv2.warpAffine(crop, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    light = np.diag(random.uniform(0.6, 1.4) * random.uniform(0.8, 1.2, 3))
    crop = cv2.transform(crop, light)
    if random.random() < 0.5:  # A band of shade or glare lies across the picture.
        top, bottom = np.sort(random.integers(0, HEIGHT, 2))
        band = np.diag(random.uniform(0.6, 1.5) * random.uniform(0.85, 1.15, 3))
        crop[top : bottom + 1] = cv2.transform(crop[top : bottom + 1], band)
    return crop


@partial(jax.jit, static_argnums=0)
def _descend(
    design: NetworkDesign,
    weights: Weights,
    moments: Any,
    crops: Any,
    targets: Any,
    rate: float,
    seed: int,
) -> tuple[Weights, Any]:
    def loss(weights: Weights) -> tuple[Any, Weights]:
        run = Pass(design, weights, jax.random.key(seed))
        return ((run(crops) - targets) ** 2).mean(), run.statistics

    gradient, statistics = jax.grad(loss, has_aux=True)(weights)
    change, moments = _OPTIMISER.update(gradient, moments)
    return jax.tree.map(lambda old, by: old - rate * by, weights, change) | statistics, moments


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
