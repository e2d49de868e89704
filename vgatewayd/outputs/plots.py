"""What an event's signals did around its onset, and what was expected of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.outputs.recent import Recent
from vgatewayd.signals.windows import WINDOW_S

MARGIN_S = 30.0  # shown before the onset, at least, and after the verdict
MAX_POINTS = 360
SAFE_SCORES = (0.4, 1.0)
NO_BAND = (None, None)


class ChartSource(NamedTuple):
    """What one chart shows: a signal's column in the windows, or a score's in the recent past."""

    name: str
    unit: str
    column: int
    is_score: bool = False
    expected: tuple[float | None, float | None] = NO_BAND  # where no model gives a band


@dataclass
class Plot:
    """A plot reads from the recent past until `keep` copies its data out."""

    began: float  # on the pipeline's clock; before the onset if a milder verdict came first
    onset: float
    confirmed: float
    sources: list[ChartSource]
    _kept: tuple[Array, list[Array]] | None = field(default=None, init=False)

    @property
    def end(self) -> float:
        return self.confirmed + MARGIN_S

    @property
    def is_kept(self) -> bool:
        return self._kept is not None

    def keep(self, recent: Recent) -> None:
        self._kept = self._cut(recent)

    def as_json(self, recent: Recent) -> dict[str, Any]:
        """Times are seconds from the onset."""
        times, charts = self._kept or self._cut(recent)
        return {
            "complete": self.is_kept,
            "confirmed": round(self.confirmed - self.onset, 3),
            "times": numbers(times),
            "charts": [
                {"name": source.name, "unit": source.unit, "score": source.is_score}
                | dict(zip(("measured", "low", "high"), map(numbers, chart), strict=True))
                for source, chart in zip(self.sources, charts, strict=True)
                if np.isfinite(chart[0]).any()
            ],
        }

    def _cut(self, recent: Recent) -> tuple[Array, list[Array]]:
        lead_s = max(MARGIN_S, (self.confirmed - self.began) / 2)
        slots = recent.between(self.began - lead_s, self.end)
        times = recent.ends[slots] - self.onset
        # Points are thinned from the window that confirmed the fault, so that this window is always
        # shown.
        stride = max(1, -(-len(slots) // MAX_POINTS))
        shown = slice(np.searchsorted(times, self.confirmed - self.onset) % stride, None, stride)
        charts = [_series(source, recent, slots, times)[:, shown] for source in self.sources]
        times = times[shown]
        pauses = np.flatnonzero(np.diff(times) > 1.5 * stride * WINDOW_S) + 1
        return (
            np.insert(times, pauses, times[pauses - 1] + WINDOW_S),
            [np.insert(chart, pauses, np.nan, axis=1) for chart in charts],
        )


def _series(source: ChartSource, recent: Recent, slots: Array, times: Array) -> Array:
    """Three rows: the measured value, and the two edges of the band."""
    if source.is_score:
        measured, modelled = recent.scores.read(slots, source.column), None
    else:
        measured = _bridge(times, recent.values.read(slots, source.column))
        expected = recent.expected
        modelled = expected.index(source.column) if source.column in expected else None
    rows = np.array(
        [measured, recent.lows.read(slots, modelled), recent.highs.read(slots, modelled)], "f4"
    )
    if np.isnan(rows[1:]).all():
        rows[1:] = np.array(source.expected, float)[:, None]
    return rows


def _bridge(times: Array, values: Array) -> Array:
    """Join a slow signal's samples, but leave a gap where it fell silent."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) in (0, 1, len(values)):
        return values
    spans = np.diff(times[known])
    short = np.r_[False, spans <= 3 * np.median(spans), False]
    joined = np.interp(times, times[known], values[known])
    return np.where(short[np.searchsorted(times[known], times)], joined, values)


def numbers(values: Array) -> list[float | None]:
    """Short JSON numbers, with `null` for what is not finite."""
    finite = np.isfinite(values).tolist()
    return [
        float(f"{v:.6g}") if ok else None for v, ok in zip(values.tolist(), finite, strict=True)
    ]
