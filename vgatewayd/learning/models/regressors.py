"""Chooses the signals that each virtual sensor reads."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import PARTNERS
from vgatewayd.diagnosis.model.learned import TWIN_CORRELATION
from vgatewayd.diagnosis.model.virtual_sensors import (
    BY_OUTSIDERS,
    BY_OWN_PAST,
    BY_PARTNERS,
    OPINIONS,
)
from vgatewayd.learning.models.profile import Relations

_LEAST_PRESENCE = 0.8
_NOISE = 0.02  # assumed in every candidate, so that a second twin is still worth something


def choose_partners(relations: Relations, likeness: Array, part_of: Array) -> Array:
    """Rows of the memory, as [signal, opinion, PARTNERS]."""
    count, twins = len(part_of), np.abs(likeness) > TWIN_CORRELATION
    partners = np.full((count, OPINIONS, PARTNERS), -1, np.int32)
    for i in range(count):
        others = (relations.present[i] >= _LEAST_PRESENCE) & (np.arange(count) != i)
        outsiders = others & (part_of != part_of[i]) & ~twins[i]
        levels, changes = relations.levels, relations.changes
        for opinion, chosen in (
            (BY_PARTNERS, _greedy(i, others, [levels, changes], PARTNERS)),
            (BY_OUTSIDERS, _greedy(i, outsiders, [levels, changes], PARTNERS)),
            (BY_OWN_PAST, [count + i, *_greedy(i, others, [changes, levels], PARTNERS - 1)]),
        ):
            partners[i, opinion, : len(chosen)] = chosen
    return partners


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
