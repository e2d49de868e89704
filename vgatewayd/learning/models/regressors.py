"""Chooses the signals that each virtual sensor reads."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import REGRESSORS
from vgatewayd.diagnosis.model.learned import REDUNDANT_CORRELATION
from vgatewayd.diagnosis.model.virtual_sensors import (
    BY_ALL_SIGNALS,
    BY_OTHER_PARTS,
    BY_OWN_PAST,
    PREDICTIONS,
)
from vgatewayd.learning.models.profile import Relations

_LEAST_PRESENCE = 0.8
_NOISE = (
    0.02  # assumed in every candidate, so that a second redundant signal is still worth something
)


def choose_regressors(relations: Relations, likeness: Array, part_of: Array) -> Array:
    """Rows of the memory, as [signal, prediction, PARTNERS]."""
    count, redundant = len(part_of), np.abs(likeness) > REDUNDANT_CORRELATION
    regressors = np.full((count, PREDICTIONS, REGRESSORS), -1, np.int32)
    for i in range(count):
        others = (relations.present[i] >= _LEAST_PRESENCE) & (np.arange(count) != i)
        outsiders = others & (part_of != part_of[i]) & ~redundant[i]
        z_scores, changes = relations.z_scores, relations.changes
        for prediction, chosen in (
            (BY_ALL_SIGNALS, _greedy(i, others, [z_scores, changes], REGRESSORS)),
            (BY_OTHER_PARTS, _greedy(i, outsiders, [z_scores, changes], REGRESSORS)),
            (BY_OWN_PAST, [count + i, *_greedy(i, others, [changes, z_scores], REGRESSORS - 1)]),
        ):
            regressors[i, prediction, : len(chosen)] = chosen
    return regressors


def _greedy(target: int, allowed: Array, matrices: list[Array], most: int) -> list[int]:
    """Take the signal that explains most of what is left, by each correlation matrix in turn."""
    chosen: list[int] = []
    allowed = allowed.copy()
    while len(chosen) < most and allowed.any():
        matrix = matrices[len(chosen) % len(matrices)]
        known = matrix[chosen]
        weights = np.linalg.solve(known[:, chosen] + _NOISE * np.eye(len(chosen)), known)
        shared = matrix[target] - known[:, target] @ weights
        left = matrix.diagonal() + _NOISE - (known * weights).sum(axis=0)
        best = int(np.argmax(np.where(allowed, shared**2 / left, -1)))
        chosen.append(best)
        allowed[best] = False
    return chosen
