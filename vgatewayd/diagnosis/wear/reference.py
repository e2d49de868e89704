"""The fixed reference, and the new conditions that later drives add to it.

A point is added only for the signals that had no near points there. What the reference knew stays
as it was, so slow wear is never learned as health.
"""

from collections.abc import Mapping

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.store import Store
from vgatewayd.diagnosis.wear.neighbours import NEIGHBOURS, LocalRegression
from vgatewayd.diagnosis.wear.operating_points import MOST_POINTS, MOST_VALUES, ReferenceRows

NEAR = 0.7  # standard deviations of its inputs, within which a point is like another
FIRST_DRIVES = 10  # A reference that begins anew takes all the points of so many drives.
_ADDED = "trend/added/"


class Baseline:
    def __init__(
        self, rows: ReferenceRows, store: Store, repaired: Mapping[int, int], may_read: Array
    ) -> None:
        """`repaired` gives, for some signals, the drive after which their reference begins."""
        self._store, self._rows, self._may_read = store, rows, may_read
        self._begins = np.full(len(rows.signals) + 1, -np.inf)
        self._begins[list(repaired)] = list(repaired.values())
        self._added = {
            int(key.removeprefix(_ADDED)): store.get_arrays(key) for key in store.keys(_ADDED)
        }
        self._fit()

    def add(self, number: int, points: Array, is_new: Array, is_sound: Array) -> None:
        """Learn from a drive that has passed. `is_new[point, signal]` marks its new conditions."""
        is_target = (is_new | self._is_young) & is_sound & np.isfinite(points)
        is_target[:, -1] = False
        kept = is_target.any(axis=1)
        if not kept.any() or number in self._added:
            return
        self._added[number] = {
            "points": np.where(is_sound, points, np.nan)[kept],
            "is_target": is_target[kept],
            "begins": self._begins,
        }
        self._store.put_arrays(f"{_ADDED}{number:08}", self._added[number])
        most = min(MOST_POINTS, MOST_VALUES // points.shape[1])
        if sum(len(added["points"]) for added in self._added.values()) > most:
            # The oldest points are the furthest from wear, so a full reference keeps those.
            least_used = min(self._added, key=lambda n: (self._is_used(n), -n))
            del self._added[least_used]
            self._store.delete(f"{_ADDED}{least_used:08}")
        self._fit()

    def _is_used(self, number: int) -> bool:
        """Whether a drive is the start of a reference that a repair began anew."""
        return bool(((self._begins < number) & (number <= self._begins + 2 * FIRST_DRIVES)).any())

    def _fit(self) -> None:
        rows, added = self._rows, self._added.values()
        points = np.concatenate([rows.values, *(one["points"] for one in added)])
        # What was learned after a repair counts no more once that repair is undone.
        since = (one["is_target"] & (one["begins"] == self._begins) for one in added)
        is_target = np.concatenate([np.isfinite(rows.values), *since])
        numbers = np.concatenate(
            [-1 - rows.drives, *(np.full(len(one["points"]), n) for n, one in self._added.items())]
        )
        is_target &= numbers[:, None] > self._begins
        _, first = np.unique(numbers, return_index=True)
        by_drive = np.logical_or.reduceat(is_target, np.sort(first)) if len(first) else is_target
        # The drives that a model was learned from are its reference, however few they are.
        has_models = (is_target & (numbers < 0)[:, None]).any(axis=0)
        self._is_young = (by_drive.sum(axis=0) < FIRST_DRIVES) & ~has_models
        self.is_ready = ~self._is_young & (is_target.sum(axis=0) >= NEIGHBOURS)
        self.regression = (
            LocalRegression(points, is_target, self._may_read) if len(points) > NEIGHBOURS else None
        )
