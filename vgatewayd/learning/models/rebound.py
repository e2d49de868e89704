"""Learns the rebound table: what each sensor's healthy samples look like."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.rebound.rules import Rule
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.windows import CELL, FAULTY, OK, UNAVAILABLE, WINDOW_S, Windows

_TALLY = np.dtype(
    [
        (name, "f8")
        for name in (
            "windows",  # with a reading
            "left_out",
            "blamed",
            "samples",
            "low",
            "high",
            "jump",
            "gap_s",
            "wait_s",
            "sampled_at",  # the rest is carried from one table of windows to the next
            "available_at",
        )
    ]
)
_NO_READING = np.zeros((), CELL)
_NO_READING["last"], _NO_READING["state"] = np.nan, UNAVAILABLE


class RuleLearner:
    """Takes the windows of every drive, in order within each, in constant memory."""

    def __init__(self) -> None:
        self._tally = np.zeros(0, _TALLY)
        self._windows = 0
        self._last_end = self._woke_at = -np.inf

    def add(self, windows: Windows, is_left_out: Array | None = None) -> None:
        """`is_left_out` is [window, signal]. Such a cell shows neither a reading nor its lack."""
        if is_left_out is None:
            is_left_out = np.zeros(windows.cells.shape, bool)
        pauses = np.flatnonzero(np.diff(windows.ends) != WINDOW_S) + 1
        tables = windows.ends, windows.cells, is_left_out
        for ends, cells, left_out in zip(*(np.split(t, pauses) for t in tables), strict=True):
            if len(ends):
                self._add_segment(ends, cells, left_out)

    def rules(self, catalog: Catalog) -> dict[str, Rule]:
        """A rule for each sensor that ever had a reading."""
        return {
            signal.name: Rule(
                hours=float(tally["windows"] * WINDOW_S / 3600),
                low=float(tally["low"]),
                high=float(tally["high"]),
                jump=float(tally["jump"]),
                period_s=float(tally["windows"] * WINDOW_S / tally["samples"]),
                gap_s=float(tally["gap_s"]),
                wait_s=float(tally["wait_s"]),
                presence=float(tally["windows"] / (self._windows - tally["left_out"])),
                blamed=float(tally["blamed"] / (self._windows - tally["left_out"])),
            )
            for signal, tally in zip(catalog.signals, self._tally, strict=False)
            if signal.is_sensor and tally["samples"] and tally["windows"]
        }

    def _add_segment(self, ends: Array, cells: Array, is_left_out: Array) -> None:
        if ends[0] != self._last_end + WINDOW_S:
            self._woke_at = ends[0]
            self._tally["sampled_at"], self._tally["available_at"] = np.nan, self._woke_at
        tally = self._widened(cells.shape[1])
        self._last_end = ends[-1]
        self._windows += len(ends)

        tally["left_out"] += is_left_out.sum(0)
        cells = np.where(is_left_out, _NO_READING, cells)
        times, state, is_sampled = ends[:, None], cells["state"], cells["count"] > 0
        tally["windows"] += (state == OK).sum(0)
        tally["blamed"] += (state == FAULTY).sum(0)
        tally["samples"] += cells["count"].sum(0)
        tally["low"] = np.fmin(tally["low"], np.fmin.reduce(cells["last"]))
        tally["high"] = np.fmax(tally["high"], np.fmax.reduce(cells["last"]))
        tally["jump"] = np.fmax(tally["jump"], np.nan_to_num(cells["jump"]).max(0))

        # A gap counts once it has ended, or if it was blamed: one at switch-off does neither.
        sampled_at = _latest(tally["sampled_at"], times, is_sampled | is_left_out)
        gaps_s = np.where(is_sampled | (state == FAULTY), times - sampled_at[:-1], 0)
        available_at = _latest(tally["available_at"], times, (state != UNAVAILABLE) | is_left_out)
        tally["gap_s"] = np.fmax(tally["gap_s"], np.fmax.reduce(gaps_s))
        tally["wait_s"] = np.fmax(tally["wait_s"], (times - available_at[1:]).max(0))
        tally["sampled_at"], tally["available_at"] = sampled_at[-1], available_at[-1]

    def _widened(self, width: int) -> Array:
        added = np.zeros(max(width - len(self._tally), 0), _TALLY)
        added["low"] = added["high"] = added["sampled_at"] = np.nan
        added["available_at"] = self._woke_at
        self._tally = np.concatenate([self._tally, added])
        return self._tally[:width]


def _latest(before: Array, times: Array, happened: Array) -> Array:
    """When something last happened to each signal: before the windows, and then by each."""
    return np.fmax.accumulate(np.vstack([before, np.where(happened, times, np.nan)]))
