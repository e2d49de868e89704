"""The summaries of the latest drives, and a sample of their points, as the store keeps them."""

from collections.abc import Iterable, Mapping

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.store import Store
from vgatewayd.diagnosis.wear.drifts import WEAR_DRIVES
from vgatewayd.diagnosis.wear.summaries import DriveSeries, DriveSummary

MOST_DRIVES = 200
_SUMMARIES, _SAMPLES = "trend/summary/", "trend/sample/"


class DriveLog:
    """Both tables are by the drive's number, the oldest first."""

    def __init__(self, store: Store, repaired: Mapping[int, int]) -> None:
        """A repaired signal's errors up to that drive were against another reference."""
        self._store, self._repaired = store, repaired
        self.summaries: dict[int, DriveSummary] = {}
        for key in store.keys(_SUMMARIES):
            saved, number = store.get_arrays(key), int(key.removeprefix(_SUMMARIES))
            self.summaries[number] = DriveSummary(number, float(saved["start"][0]), *saved["table"])
        self.samples = {
            int(key.removeprefix(_SAMPLES)): store.get_arrays(key) for key in store.keys(_SAMPLES)
        }

    def put(self, summary: DriveSummary, sample: dict[str, Array]) -> None:
        number = summary.number
        self._put_summary(summary)
        self.samples[number] = sample
        self._store.put_arrays(f"{_SAMPLES}{number:08}", sample)
        for old in sorted(self.summaries)[:-MOST_DRIVES]:
            del self.summaries[old]
            self._store.delete(f"{_SUMMARIES}{old:08}")
        for old in sorted(self.samples)[:-WEAR_DRIVES]:
            del self.samples[old]
            self._store.delete(f"{_SAMPLES}{old:08}")

    def void(self, numbers: Iterable[int]) -> None:
        """Drives with a fault that has since gone say nothing of the vehicle as it is now."""
        for summary in filter(None, map(self.summaries.get, numbers)):
            self._put_summary(summary._replace(errors=np.full_like(summary.errors, np.nan)))

    def series(self) -> DriveSeries:
        series = DriveSeries([self.summaries[number] for number in sorted(self.summaries)])
        for i, number in self._repaired.items():
            series.errors[series.numbers <= number, i] = np.nan
        return series

    def _put_summary(self, summary: DriveSummary) -> None:
        self.summaries[summary.number] = summary
        arrays = {"start": np.array([summary.start]), "table": np.array(summary[2:])}
        self._store.put_arrays(f"{_SUMMARIES}{summary.number:08}", arrays)

    def points(self, drives: int) -> Array:
        return np.concatenate([self.samples[n]["points"] for n in sorted(self.samples)[-drives:]])
