"""Follows a drive, window by window, from readings to symptoms."""

from typing import NamedTuple, Self

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel
from vgatewayd.diagnosis.model.inputs import (
    INPUTS,
    MEMORY_WIDTH,
    Profile,
    remember_own,
    remember_shared,
)
from vgatewayd.diagnosis.model.residuals import STATE_WIDTH, SYMPTOMS, observe
from vgatewayd.diagnosis.model.virtual_sensors import (
    BY_OUTSIDERS,
    BY_PARTNERS,
    EXPECTED,
    OPINIONS,
    SPREAD,
    VirtualSensors,
    predict,
)
from vgatewayd.signals.windows import WINDOW_S

TICK = 4  # windows from one judgement to the next
TICK_S = TICK * WINDOW_S


class Track(NamedTuple):
    """All that is carried from one window to the next."""

    memory: Array
    opinions: Array  # [signal, opinion, 3]
    stand_ins: Array  # [signal, 2]
    state: Array  # [signal, STATE_WIDTH], which begins with the symptoms
    masked: Array  # [signal], kept out of the others' virtual sensors

    @classmethod
    def fresh(cls, count: int) -> Self:
        return cls(
            np.zeros((2 * count, MEMORY_WIDTH), np.float32),
            np.full((count, OPINIONS, 3), np.nan, np.float32),
            np.tile(np.array([0, 1], np.float32), (count, 1)),
            np.zeros((count, STATE_WIDTH), np.float32),
            np.zeros(count, np.bool_),
        )

    def copy(self) -> Self:
        return type(self)(*(array.copy() for array in self))


def follow(
    track: Track, sensors: VirtualSensors, profile: Profile, readings: Array
) -> tuple[Array, Array]:
    """The symptoms after every `TICK` windows, and each window's expected value and spread."""
    windows, count, _ = readings.shape
    symptoms = np.empty((windows // TICK, count, SYMPTOMS), np.float32)
    expected = np.empty((windows, count, 2), np.float32)
    inputs, hidden = np.zeros(INPUTS, np.float32), np.zeros(sensors.first.shape[2], np.float32)
    _follow(*track, sensors, profile, readings, symptoms, expected, inputs, hidden)
    return symptoms, expected


@kernel
def _follow(
    memory: Array,
    opinions: Array,
    stand_ins: Array,
    state: Array,
    masked: Array,
    sensors: VirtualSensors,
    profile: Profile,
    readings: Array,
    symptoms: Array,
    expected: Array,
    inputs: Array,
    hidden: Array,
) -> None:
    low, high = profile.low, profile.high
    for window in range(len(readings)):
        reading = readings[window]
        remember_shared(memory, reading, profile, stand_ins, masked)
        predict(sensors, profile, memory, reading, opinions, inputs, hidden)
        observe(state, profile, sensors.error, sensors.partners, memory, reading, opinions)
        remember_own(memory, reading, profile)
        for i in range(len(reading)):
            expected[window, i, 0] = opinions[i, BY_PARTNERS, EXPECTED]
            expected[window, i, 1] = opinions[i, BY_PARTNERS, SPREAD]
            if opinions[i, BY_OUTSIDERS, SPREAD] > 0:
                stand_ins[i, 0] = min(max(opinions[i, BY_OUTSIDERS, EXPECTED], low[i]), high[i])
                stand_ins[i, 1] = min(opinions[i, BY_OUTSIDERS, SPREAD], 1.0)
            if window % TICK == TICK - 1:
                for k in range(SYMPTOMS):
                    symptoms[window // TICK, i, k] = state[i, k]
