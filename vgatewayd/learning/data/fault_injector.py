"""Makes up faults, and lays them over healthy readings."""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.inputs import Profile
from vgatewayd.diagnosis.model.readings import ABS_CHANGE, VALUE
from vgatewayd.signals.windows import WINDOW_S

SHARES = {"offset": 0.22, "drift": 0.25, "gain": 0.2, "noise": 0.13, "stuck": 0.14, "rail": 0.06}
DRIFT_S = 300.0  # A drift reaches its size in this time.


class Fault(NamedTuple):
    signal: int
    kind: str
    size: float = 0.0  # in the signal's unit; a factor for `gain`; the value for `rail`


class FaultInjector(NamedTuple):
    """Knows what each signal can read, and what size of fault is worth finding."""

    profile: Profile
    errors: Array  # [signal], the usual error of its virtual sensor, standardised
    rails: Array  # [signal, 2]

    def draw(self, signal: int, random: np.random.Generator) -> Fault:
        kind = list(SHARES)[random.multinomial(1, list(SHARES.values())).argmax()]
        sign = 1 if random.random() < 0.5 else -1
        if kind == "gain":
            return Fault(signal, kind, float(np.exp(sign * _log_uniform(0.06, 0.6, random))))
        if kind == "rail":
            return Fault(signal, kind, random.choice([*self.limits(signal), 0.0]))
        size = self.draw_size(signal, random) * {"noise": 0.5, "drift": 2}.get(kind, 1)
        return Fault(signal, kind, sign * size)

    def draw_size(self, signal: int, random: np.random.Generator) -> float:
        least = max(1.5 * self.errors[signal], 3 * self.profile.quantum[signal], 0.1)
        return _log_uniform(least, max(2.0, 8 * least), random) * float(self.profile.std[signal])

    def inject(self, readings: Array, fault: Fault, random: np.random.Generator) -> None:
        """Change `readings` in place, from their first window on."""
        i, kind, size = fault
        profile, column = self.profile, readings[:, i]
        fresh = np.flatnonzero(np.isfinite(column[:, ABS_CHANGE] + column[:, VALUE]))
        if not len(fresh):
            return
        healthy, abs_change = (
            column[fresh, VALUE].astype(float),
            column[fresh, ABS_CHANGE].astype(float),
        )
        quantum = profile.quantum[i] * profile.std[i]
        # A window's mean of many samples keeps little of their noise, but its travel shows it all.
        is_one_step = (
            np.abs(abs_change[1:] - np.abs(np.diff(healthy)))
            <= quantum / 100 + 1e-5 * abs_change[1:]
        )
        single = is_one_step.sum() > 0.9 * len(is_one_step)
        if kind in ("stuck", "rail"):
            change, abs_change = (healthy[0] if kind == "stuck" else size) - healthy, abs_change * 0
        elif kind == "gain":
            change, abs_change = healthy * (size - 1), abs_change * size
        elif kind == "noise":
            samples = 1 if single else random.integers(2, 25)
            change = random.normal(0, abs(size) / np.sqrt(samples), len(fresh))
            abs_change = np.hypot(
                abs_change, random.gamma(samples, 1.13 * abs(size) / samples, len(fresh))
            )
        else:
            change = size * (fresh * WINDOW_S / DRIFT_S if kind == "drift" else np.ones(len(fresh)))
        if single and kind not in ("stuck", "rail"):
            change = np.round(change / quantum) * quantum
        values = np.clip(healthy + change, *self.limits(i))
        steps = np.abs(np.diff(values, prepend=healthy[0]))
        steps[0] = max(steps[0], column[fresh[0], ABS_CHANGE])
        pinned = values != healthy + change
        column[fresh, ABS_CHANGE] = np.where(
            single | pinned, steps * (steps > quantum / 100), abs_change
        )
        newest = np.searchsorted(fresh, np.arange(fresh[0], len(column)), side="right") - 1
        missing = np.isnan(column[fresh[0] :, VALUE])
        column[fresh[0] :, VALUE] = np.where(missing, np.nan, values[newest])

    def limits(self, signal: int) -> Array:
        mean, std = self.profile.mean[signal], self.profile.std[signal]
        return self.rails[signal].clip(mean - 1000 * std, mean + 1000 * std)


def _log_uniform(low: float, high: float, random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
