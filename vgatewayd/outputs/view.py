"""A drive as people see it: what the dashboard, the report and the summary all show."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vgatewayd.outputs.overview import MAX_EVENTS, Overview, Payload, onset_of, tone, trouble
from vgatewayd.outputs.plots import NO_BAND, SAFE_SCORES, ChartSource, Plot, numbers
from vgatewayd.outputs.recent import MOST_ADDED, Recent, scores_of
from vgatewayd.outputs.trend import Trend
from vgatewayd.pipeline.step import Observation, Step
from vgatewayd.signals.signal import Signal

MAX_SIGNALS_PLOTTED = 3
# At most this many plots are copied for each window, which spreads the work of a burst.
KEPT_A_WINDOW = 4


class View:
    """Takes steps in bounded memory. `signals` is the catalog's own list, which only grows."""

    def __init__(self, vehicle: str, signals: Sequence[Signal], pause_s: float = math.inf) -> None:
        self.vehicle = vehicle
        self.overview = Overview()
        self.start: float | None = None  # of the frames, in Unix seconds
        self.end: float | None = None
        self._signals = signals
        self._columns: dict[str, int] = {}
        self._pause_s = pause_s  # the trends start anew after a longer pause
        self._recent = Recent()
        self._trend = Trend(0)
        self._plots: dict[str, Plot] = {}  # by the event's id
        self._growing: deque[Plot] = deque()

    def take(self, step: Step) -> None:
        if len(step.frames):
            times = step.frames["time"]
            self.end = float(times[-1]) + step.unix_offset
            if self.start is None:
                self.start = float(times[0]) + step.unix_offset
        for message in step.messages:
            self.overview.take(message)
            if message.topic == "event" and trouble(message.payload["state"]):
                self._plan_plot(message.payload, step)
        for observation in step.observations:
            self._observe(observation)

    @property
    def modelled(self) -> bool | None:
        """Whether a model monitors the parts. It is None until the first window."""
        return bool(self._recent.parts) if self._recent.count else None

    @property
    def private_names(self) -> frozenset[str]:
        return frozenset(signal.name for signal in self._signals if signal.private)

    def is_private(self, name: str) -> bool:
        column = self._column(name)
        return column is not None and self._signals[column].private

    def plot(self, event_id: str) -> dict[str, Any] | None:
        plot = self._plots.get(event_id)
        return plot.as_json(self._recent) if plot else None

    def as_json(self, *, private: bool) -> dict[str, Any]:
        """All but the plots. `private` says whether private signals may be named."""
        overview, topics = self.overview, self.overview.topics
        shown = (lambda name: True) if private else (lambda name: not self.is_private(name))
        sensors = {name: sensor for name, sensor in overview.sensors.items() if shown(name)}
        scored = {name: column for column, name in enumerate(self._recent.parts)}
        return {
            "name": self.vehicle,
            "start": self.start,
            "end": self.end,
            "modelled": self.modelled,
            "vehicle": self._scored(topics.get("vehicle", {"state": "unknown"}), self._own_score),
            "parts": [
                self._scored(part | {"name": name}, scored.get(name))
                for name, part in overview.parts.items()
            ],
            "sensor_counts": Counter(sensor["state"] for sensor in sensors.values()),
            "sensors": [
                _toned({"name": name, "state": sensor["state"], "reason": sensor["reason"]})
                for name, sensor in sensors.items()
                if sensor["state"] != "ok"
            ],
            "codes": overview.trouble_codes(),
            "events": [self.event(event) for event in overview.events if shown(event["name"])],
            "unlisted_events": overview.event_count - len(overview.events),
            "buses": [_toned(bus | {"name": name}) for name, bus in overview.buses.items()],
            **{topic: topics.get(topic) for topic in ("stats", "parking", "steering")},
        }

    def event(self, event: Payload) -> Payload:
        return _toned(event) | {"plotted": event["id"] in self._plots}

    @property
    def _own_score(self) -> int | None:
        return len(self._recent.parts) if len(self._trend.latest) else None

    def _scored(self, payload: Payload, column: int | None) -> Payload:
        """A state topic is not sent for each window, so the newest score replaces the one in it."""
        if column is None:
            return _toned(payload) | {"trend": []}
        score = None if payload["state"] == "unknown" else numbers(self._trend.latest)[column]
        if trouble(payload["state"]) and score is not None and payload["score"] is not None:
            score = min(score, payload["score"])  # It never looks better than the state.
        trend = np.round(self._trend.points(column).astype(float), 2).tolist()
        return _toned(payload) | {
            "score": score,
            "trend": [None if math.isnan(point) else point for point in trend],
        }

    def _column(self, name: str) -> int | None:
        for column in range(len(self._columns), len(self._signals)):
            self._columns[self._signals[column].name] = column
        return self._columns.get(name)

    def _observe(self, observation: Observation) -> None:
        ends, recent = observation.windows.ends, self._recent
        if len(ends) and observation.expectation:
            scores = scores_of(observation.expectation)
            if not len(self._trend.latest) or ends[0] - recent.newest > self._pause_s:
                self._trend = Trend(scores.shape[1])
            self._trend.add(scores)
        # A replay's step may hold more windows than the recent past does.
        for first in range(0, len(ends), MOST_ADDED):
            recent.add(observation, slice(first, first + MOST_ADDED))
            for _ in range(KEPT_A_WINDOW * min(MOST_ADDED, len(ends) - first)):
                if not self._growing or self._growing[0].end > recent.newest:
                    break
                self._growing.popleft().keep(recent)

    def _plan_plot(self, event: Payload, step: Step) -> None:
        if not (sources := [*self._signal_sources(event), *self._score_sources(event, step)]):
            return
        onset, offset = onset_of(event), step.unix_offset
        found = self.overview.findings.get((event["kind"], event["name"]))
        began = min(onset, found.began) if found else onset
        plot = Plot(began - offset, onset - offset, event["time"] - offset, sources)
        self._plots[event["id"]] = plot
        self._growing.append(plot)
        if len(self._plots) > 2 * MAX_EVENTS + len(self.overview.findings):
            self._forget_unlisted_plots()

    def _signal_sources(self, event: Payload) -> list[ChartSource]:
        own = [event["name"]] if event["kind"] == "sensor" else []
        names = list(dict.fromkeys([*own, *event["suspects"]]))
        expected = {name: event["evidence"].get("expected") for name in names[:1]}
        return [
            ChartSource(
                name, self._signals[column].unit, column, False, expected.get(name) or NO_BAND
            )
            for name in names
            if (column := self._column(name)) is not None and not self._signals[column].private
        ][:MAX_SIGNALS_PLOTTED]

    def _score_sources(self, event: Payload, step: Step) -> Iterable[ChartSource]:
        expectations = [seen.expectation for seen in step.observations if seen.expectation]
        parts = expectations[0].parts if expectations else self._recent.parts
        if event["kind"] == "part" and event["name"] in parts:
            yield ChartSource("Score", "", parts.index(event["name"]), True, SAFE_SCORES)
        elif event["kind"] == "vehicle" and parts:
            yield ChartSource("Score", "", len(parts), True)

    def _forget_unlisted_plots(self) -> None:
        worst = (finding.worst for finding in self.overview.findings.values())
        listed = {event["id"] for event in (*self.overview.events, *worst)}
        self._plots = {key: plot for key, plot in self._plots.items() if key in listed}
        self._growing = deque(plot for plot in self._plots.values() if not plot.is_kept)


def _toned(payload: Payload) -> Payload:
    return payload | {"tone": tone(payload["state"])}
