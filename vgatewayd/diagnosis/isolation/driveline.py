"""Tells a slipping clutch or converter from a wrong reading of the engine's speed."""

from vgatewayd.diagnosis.model.snapshot import Snapshot
from vgatewayd.signals.roles import Quantity

_MOST_MEAN_SLIP = 1.5  # the ratio of the two sides' mean speeds; with more, a gear is between


def outrun_shaft(snapshot: Snapshot, i: int) -> int | None:
    """The driven shaft that this engine outruns, if any. Then the coupling between them slips."""
    if snapshot.gap(i) <= 0:
        return None
    heard = [j for j in snapshot.correlated(i) if snapshot.tested[j]]
    shafts = [j for j in heard if _may_drive(snapshot, i, j)]
    return next((j for j in shafts if snapshot.gap(j) < snapshot.gap(i) / 2), None)


def _may_drive(snapshot: Snapshot, i: int, j: int) -> bool:
    """Where no role says which is the engine, it is the one that is on average a little faster."""
    driving, driven = snapshot.signals[i].role.known, snapshot.signals[j].role.known
    if driven.measures is not Quantity.ROTATION:
        return False
    if driving.measures is not Quantity.ROTATION:
        return driving.measures is Quantity.ENGINE_SPEED
    mean = snapshot.learned.profile.mean
    slower = driven.unit.to_standard(float(mean[j]))
    return slower < driving.unit.to_standard(float(mean[i])) < _MOST_MEAN_SLIP * slower
