"""Tests the ambient sensors where the learned drives had too few of their readings.

No other signal predicts the weather, so even a learned model can only ask whether it is possible
and steady. That needs no learning.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from vgatewayd.core.verdicts import TestResult
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import OK, Windows

# The least and the greatest reading on any road, and the greatest step, in °C and kPa.
_WEATHER = {Quantity.TEMPERATURE: (-39.0, 60.0, 10.0), Quantity.PRESSURE: (50.0, 110.0, 5.0)}
_PLAUSIBLE = "Its readings are possible and steady. No other signal can check the weather."
_NOT_PLAUSIBLE = "It has no reading, or one that no weather gives."


def is_weather(signal: Signal) -> bool:
    role = signal.role.known
    return role.part == "ambient" and role.quantity in _WEATHER


class WeatherTest:
    """It raises no alarm, since the rebound check does that. It says whether its part is `safe`."""

    def __init__(self, part: str, names: Sequence[str], catalog: Catalog) -> None:
        self._part, self._columns = part, [catalog.column(name) for name in names]
        roles = [catalog.signals[column].role for column in self._columns]
        self._low, self._high = (
            np.array([role.unit.from_standard(_WEATHER[role.quantity][end]) for role in roles])
            for end in (0, 1)
        )
        self._step = [
            role.unit.difference_from_standard(_WEATHER[role.quantity][2]) for role in roles
        ]
        self._was_safe = False

    def test(self, windows: Windows) -> Iterator[TestResult]:
        cells = windows.cells[:, self._columns]
        is_well = (
            (cells["state"] == OK) & (self._low < cells["last"]) & (cells["last"] < self._high)
        )
        is_safe = (is_well & (cells["jump"] < self._step)).all(axis=1)
        for index in np.flatnonzero(np.diff(is_safe, prepend=self._was_safe)):
            self._was_safe = bool(is_safe[index])
            state, reason = ("safe", _PLAUSIBLE) if self._was_safe else ("unknown", _NOT_PLAUSIBLE)
            yield TestResult(
                float(windows.ends[index]), "part", self._part, state, reason, routine=True
            )
