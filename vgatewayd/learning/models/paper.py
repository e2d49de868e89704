"""Trains the classifiers as the papers do: on raw values, with real labels."""

from collections.abc import Sequence

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.forest import signed_results, single_tree_probabilities
from vgatewayd.diagnosis.model.learned import PaperLearned
from vgatewayd.diagnosis.model.paper_detector import raw_inputs
from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.learning.models.forest import train_forest
from vgatewayd.learning.models.recurrent import train_recurrent
from vgatewayd.learning.models.vehicle_network import train_vehicle_network

TARGETS = {"safe": 1.0, "check": 0.0, "danger": -1.0}
_MOST_INPUTS = 64  # of one recurrent network, whose cost grows with their square


def train_as_the_papers(readings: Array, targets: Array, part_of: Array, seed: int) -> PaperLearned:
    """`targets` is [window, part]. Every part must be both safe and faulty at some time."""
    values = readings[..., VALUE].astype(float)
    mean, std = np.nanmean(values, 0).astype("f4"), np.nanstd(values, 0).astype("f4")
    inputs, group_of = raw_inputs(readings, mean, std), _groups(np.bincount(part_of))
    forests, results = [], np.empty_like(targets)
    for part in range(targets.shape[1]):
        own = np.ascontiguousarray(inputs[:, part_of == part])
        forests.append(train_forest(own, targets[:, part] < 1, seed=seed))
        results[:, part] = signed_results(single_tree_probabilities(forests[-1], own))
    recurrents = [
        train_recurrent(
            inputs[:, group_of[part_of] == group], targets[:, group_of == group], seed=seed
        )
        for group in range(group_of.max() + 1)
    ]
    vehicle = train_vehicle_network(results, targets.min(axis=1), seed=seed)
    return PaperLearned(part_of, mean, std, tuple(forests), tuple(recurrents), group_of, vehicle)


def _groups(sizes: Sequence[int] | Array) -> Array:
    groups, group, filled = [], 0, 0
    for size in sizes:
        if filled and filled + size > _MOST_INPUTS:
            group, filled = group + 1, 0
        groups.append(group)
        filled += size
    return np.array(groups, np.int32)
