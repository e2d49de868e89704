"""Samples of a virtual sensor's inputs, made by the kernels that will later serve it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel
from vgatewayd.diagnosis.model.inputs import (
    INPUTS,
    LEVEL,
    Profile,
    gather,
    remember_own,
    remember_shared,
)
from vgatewayd.diagnosis.model.readings import AGE, TRAVEL, VALUE
from vgatewayd.diagnosis.model.tracker import Track
from vgatewayd.diagnosis.model.virtual_sensors import BY_OWN_PAST, OPINIONS
from vgatewayd.learning.data.segments import Stretch


class Design(NamedTuple):
    inputs: Array  # [opinion, sample, INPUTS]
    targets: Array  # [opinion, sample]
    folds: Array  # [sample]


def sample_design(
    stretches: Sequence[Stretch],
    profile: Profile,
    signal: int,
    partners: Array,
    most: int,
    random: np.random.Generator,
) -> Design:
    count = len(profile.mean)
    columns = list(dict.fromkeys([signal, *partners[(partners >= 0) & (partners < count)]]))
    rows = {-1: -1, count + signal: len(columns)} | {c: row for row, c in enumerate(columns)}
    local = np.vectorize(rows.get, otypes=[np.int32])(partners)
    profile = Profile(*(array[columns] for array in profile))
    usable = [
        np.isfinite(stretch.readings[:, signal, VALUE] + stretch.readings[:, signal, TRAVEL])
        for stretch in stretches
    ]
    share = most / sum(mask.sum() for mask in usable)
    inputs, targets, folds = [], [], []
    for stretch, mask in zip(stretches, usable, strict=True):
        mask[np.flatnonzero(mask)[:2]] = False  # These have no past.
        mask &= random.random(len(mask)) < share
        inputs.append(np.zeros((OPINIONS, mask.sum(), INPUTS), np.float32))
        targets.append(np.zeros((OPINIONS, mask.sum()), np.float32))
        folds.append(np.full(mask.sum(), stretch.fold))
        track, readings = Track.fresh(len(columns)), stretch.readings.take(columns, axis=1)
        state = (track.memory, track.stand_ins, track.masked)
        _collect(readings, mask, profile, local, *state, inputs[-1], targets[-1])
    return Design(np.concatenate(inputs, 1), np.concatenate(targets, 1), np.concatenate(folds))


@kernel
def _collect(
    readings: Array,
    chosen: Array,
    profile: Profile,
    partners: Array,
    memory: Array,
    stand_ins: Array,
    masked: Array,
    inputs: Array,
    targets: Array,
) -> None:
    """The signal to predict is the first. A missing partner keeps its last value."""
    own, sample = readings.shape[1], 0
    for window in range(len(readings)):
        reading = readings[window]
        remember_shared(memory, reading, profile, stand_ins, masked)
        if chosen[window]:
            level = (reading[0, VALUE] - profile.mean[0]) / profile.spread[0]
            for kind in range(OPINIONS):
                age, slow = reading[0, AGE], profile.slow[0]
                gather(memory, partners[kind], own, age, slow, inputs[kind, sample])
                targets[kind, sample] = level - (memory[own, LEVEL] if kind == BY_OWN_PAST else 0)
            sample += 1
        remember_own(memory, reading, profile)
        for i in range(own):
            stand_ins[i, 0] = memory[i, LEVEL]
