"""In which windows the engine runs and the vehicle moves, as far as the signals tell."""

import numpy as np

from vgatewayd.frames import Array
from vgatewayd.sensors.limits_table import ENGINE_SPEEDS, ROAD_SPEEDS, Parameter, When
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import FAULTY, Windows

RUNNING_RPM = 400  # faster than any starter, slower than any idle
MOVING_SPEED = 10  # km/h, or the signal's own unit where no standard gives it
SETTLE_S = 15.0  # a cold engine may take this long to build oil pressure
STALE_S = 10.0


class _Gauge:
    """Compares a speed with a threshold, by the best signal that has a value in each window."""

    def __init__(self, standard: tuple[Parameter, ...], quantity: Quantity, threshold: float):
        self._standard, self._quantity, self._threshold = standard, quantity, threshold
        self._sources: list[tuple[tuple[bool, int, str], int, float]] = []

    def consider(self, column: int, signal: Signal) -> None:
        parameter = next((p for p in self._standard if p.is_carried_by(signal)), None)
        if parameter or (signal.quantity == self._quantity and signal.is_sensor):
            threshold = parameter.in_unit_of(signal, self._threshold) if parameter else None
            # A longer name qualifies the speed: a target, a limit, one wheel's.
            rank = parameter is None, len(signal.name), signal.name
            self._sources.append((rank, column, threshold or self._threshold))
            self._sources.sort()

    def read(self, windows: Windows) -> tuple[Array, Array]:
        """Where it is known to be under the threshold, and where over it."""
        under, over = np.zeros((2, len(windows.ends)), bool)
        for _, column, threshold in self._sources:
            if column < windows.cells.shape[1]:
                cells = windows.cells[:, column]
                undecided = ~(under | over) & (cells["state"] != FAULTY)
                under |= undecided & (cells["last"] < threshold)
                over |= undecided & (cells["last"] >= threshold) & (cells["age"] < STALE_S)
                if (under | over).all():
                    break
        return under, over


class Conditions:
    def __init__(self) -> None:
        self._engine = _Gauge(ENGINE_SPEEDS, Quantity.ENGINE_SPEED, RUNNING_RPM)
        self._road = _Gauge(ROAD_SPEEDS, Quantity.ROAD_SPEED, MOVING_SPEED)
        self._last_stopped = -np.inf

    def consider(self, column: int, signal: Signal) -> None:
        self._engine.consider(column, signal)
        self._road.consider(column, signal)

    def advance(self, windows: Windows) -> dict[When, Array]:
        stopped, turning = self._engine.read(windows)
        last_stopped = np.maximum.accumulate(np.where(stopped, windows.ends, self._last_stopped))
        self._last_stopped = last_stopped[-1]
        settled = windows.ends - last_stopped > SETTLE_S
        return {
            When.ALWAYS: np.ones_like(settled),
            When.UNLESS_STOPPED: settled,
            When.RUNNING: settled & turning,
            When.MOVING: self._road.read(windows)[1],
        }
