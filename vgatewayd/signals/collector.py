"""Takes frames in time order through decoding and the rebound check into windows.

States change only at a window's end, so that how frames are batched changes nothing.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vgatewayd.frames import NO_FRAMES, Array, Frames
from vgatewayd.sensors.rules import Rule, rule_row
from vgatewayd.sensors.scan import CLOCK, scan, window_end
from vgatewayd.sensors.tables import CHANGE, RULE, SILENT, UP, new_buses, new_tracks
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.decode import Decoder
from vgatewayd.signals.windows import CELL, FAULTY, OK, WINDOW_S, Windows
from vgatewayd.verdicts import Verdict

MOST_WINDOWS = 256  # in one table


class SensorTables:
    """The rule table and the data table, which grow with the catalog."""

    def __init__(self, catalog: Catalog, learned: Mapping[str, Rule]) -> None:
        self._catalog, self._learned = catalog, learned
        self.rules, self.tracks = np.zeros(0, RULE), new_tracks(0)

    def grow(self) -> None:
        if added := self._catalog.signals[len(self.rules) :]:
            counters = {name for name, note in self._catalog.notes.items() if note.counter}
            rows = [rule_row(s, self._learned.get(s.name), s.name in counters) for s in added]
            self.rules = np.concatenate([self.rules, np.array(rows, RULE)], dtype=RULE)
            self.tracks = np.concatenate(
                [self.tracks, new_tracks(len(added))], dtype=self.tracks.dtype
            )


class Collector:
    def __init__(
        self,
        catalog: Catalog,
        learned: Mapping[str, Rule] | None = None,
        drops: Counter[str] | None = None,
        remembered: Mapping[str, Any] | None = None,
    ) -> None:
        self._catalog = catalog
        self._known = set(filter(catalog.knows, (remembered or {}).get("signals", ())))
        self._decoder = Decoder(catalog, drops)
        self._tables = SensorTables(catalog, learned or {})
        self._buses = new_buses(len(catalog.directory.bus_names))
        self._clock = np.array([(-np.inf, np.inf, 0, 0)], CLOCK)
        self._changes = np.zeros(0, CHANGE)
        self.samples = self._decoder.decode(NO_FRAMES)

    @property
    def awake(self) -> bool:
        """Whether windows are being made."""
        return bool(self._clock["window_end"][0] < np.inf)

    @property
    def revision(self) -> int:
        """Changes whenever `remembered` does."""
        return len(self._known)

    def remembered(self) -> dict[str, Any]:
        """What this and earlier drives sent regularly, in JSON's types."""
        return {"signals": sorted(self._known)}

    def restore(self, faults: Sequence[Verdict]) -> None:
        """Begin with the sensors of these standing faults as faulty, until good readings come."""
        names = [f.name for f in faults if (f.kind, f.state) == ("sensor", "faulty")]
        columns = [self._catalog.column(name) for name in names if self._catalog.knows(name)]
        self._tables.grow()
        for column in columns:
            self._tables.tracks[["state", "reported", "cause"]][column] = FAULTY, FAULTY, SILENT

    def excuse(self, bus: int, time: float) -> None:
        """Frames of this bus were lost on the way here: silence until now is no sensor's fault."""
        self._buses["live_since"][bus] = time

    def wake(self, bus: int, time: float) -> None:
        """Give a bus that has just come back the time to show whether it sleeps."""
        self._buses[["opened_at", "reported"]][bus] = time, UP
        self._clock["window_end"] = min(self._clock["window_end"][0], window_end(time))

    def collect(self, frames: Frames, until: float) -> Iterator[tuple[Windows, Array]]:
        """The windows that end by `until`, each table with the changes of state at its ends."""
        self.samples = self._decoder.decode(frames)
        tables, clock = self._tables, self._clock[0]
        tables.grow()
        width = len(tables.rules)
        if len(self._changes) < 2 * (width + len(self._buses)):
            self._changes = np.zeros(4 * (width + len(self._buses)), CHANGE)
        clock["frame"] = clock["sample"] = 0
        finished = False
        while not finished:
            first = min(clock["window_end"], frames["time"][0] if len(frames) else until)
            room = int(min(max(until - first, 0) / WINDOW_S + 2, MOST_WINDOWS))
            ends, cells = np.empty(room), np.empty((room, width), CELL)
            state = tables.rules, tables.tracks, self._buses, self._clock
            finished, closed, changed = scan(
                frames, self.samples, until, *state, ends, cells, self._changes
            )
            if closed:
                well = np.flatnonzero(tables.rules["watched"] & (tables.tracks["state"] == OK))
                self._known.update(self._catalog.signals[column].name for column in well)
                yield Windows(ends[:closed], cells[:closed]), self._changes[:changed].copy()
