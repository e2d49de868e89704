"""Corrects a pump's pressure for the engine's speed and temperature.

A failed oil pump still passes its limit while the engine is revved or the oil is cold. So before a
low pressure can heal, it is referred to the speed at which it failed, and to a warm engine.
"""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.limits.conditions import RUNNING_RPM
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import Windows

IDLE_RPM = 700.0  # taken for a fault that does not say at which speed it began
WARM_UP_S = 300.0
COLD_GAIN = 2.0  # Cold oil is thick, and gives about twice the pressure.
_COOLS_S = 600.0


class Pump:
    def __init__(self) -> None:
        self._columns: list[int] = []
        self._started = self._turned = -np.inf
        self.rpm = self._gain = np.zeros(0)

    def consider(self, column: int, signal: Signal) -> None:
        if signal.is_sensor and signal.quantity is Quantity.ENGINE_SPEED:
            self._columns.append(column)

    def advance(self, windows: Windows) -> None:
        speeds = windows.cells["last"][:, self._columns]
        self.rpm = np.fmax.reduce(speeds, axis=1, initial=np.nan)
        ends, is_turning = windows.ends, self.rpm > RUNNING_RPM
        turned = np.maximum.accumulate([self._turned, *np.where(is_turning, ends, -np.inf)])
        starts = np.where(is_turning & (ends - turned[:-1] > _COOLS_S), ends, self._started)
        started = np.maximum.accumulate(starts)
        self._started, self._turned = started[-1], turned[-1]
        self._gain = np.where(ends - started < WARM_UP_S, COLD_GAIN, 1.0)

    def referred(self, pressures: Array, failed_rpm: float) -> Array:
        """With no engine speed, the pressures are left as they are."""
        return pressures / np.fmax(self.rpm / np.fmax(failed_rpm, IDLE_RPM), 1) / self._gain
