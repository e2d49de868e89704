"""Which signals are in conditions that the model did not learn."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.isolation import rules
from vgatewayd.diagnosis.isolation.rules import FailureMode
from vgatewayd.diagnosis.model.inputs import ELAPSED
from vgatewayd.diagnosis.model.learned import Learned
from vgatewayd.diagnosis.model.residuals import DOUBTED
from vgatewayd.diagnosis.model.snapshot import CALM, Snapshot
from vgatewayd.signals.roles import Quantity

_FAR = 0.2  # of the learned range, beyond either of its ends
_UNFAMILIAR_TICKS = 10
_SOUND = 2.0  # log odds, under which nothing was wrong yet
_TRIAL_S = 30.0  # at the start of a drive
_LINGERS_S = 30.0  # after its residual features have calmed


class DistributionGate:
    """Follows one drive."""

    def __init__(self, learned: Learned) -> None:
        count = len(learned.calibration.threshold)
        low, high = learned.profile.low[:count], learned.profile.high[:count]
        self._familiar = low - _FAR * (high - low), high + _FAR * (high - low)
        self._strange_ticks = np.zeros(count, int)
        self._excused_until = np.full(count, -np.inf)
        self._was_new = np.zeros((2, count), bool)  # its reading; its regressors'
        self._was_sound, self._is_withheld = np.ones(count, bool), np.zeros(count, bool)

    def excused(self, snapshot: Snapshot) -> Array:
        """The signals whose evidence raises no alarm, since few drives cannot tell it from health.

        Only a model of few drives has any. Their parts become `unknown`, and are never `safe`.
        """
        _, plausible, is_slow, inexperience = snapshot.learned.reference.unseen
        if not inexperience[0]:
            return np.zeros_like(is_slow)
        goes_on = (snapshot.time < self._excused_until) & (snapshot.odds > CALM)
        self._excused_until[self._meets_the_new(snapshot) | goes_on] = snapshot.time + _LINGERS_S
        excused: Array = (plausible[0] < snapshot.z_scores) & (snapshot.z_scores < plausible[1])
        excused &= snapshot.time < self._excused_until
        for i in np.flatnonzero(snapshot.excess >= 0).tolist():
            mode = rules.failure_mode(snapshot, i)
            if mode is FailureMode.STUCK and is_slow[i]:  # Few drives miss its longest standstills.
                excused[i] |= (
                    snapshot.learned.reference.unseen.is_novice and snapshot.is_as_expected(i)
                )
            elif rules.is_impossible(snapshot, i, mode, 0):
                excused[i] = False
            excused[i] &= not _is_lost_pressure(snapshot, i)
        self._is_withheld = excused & (self._is_withheld | (snapshot.excess >= 0))
        return excused

    def withheld(self, snapshot: Snapshot) -> list[int]:
        """Those of the excused that would have raised an alarm."""
        return np.flatnonzero(self._is_withheld & ~snapshot.masked).tolist()

    def strange(self, snapshot: Snapshot) -> list[int]:
        """The signals that are lastingly far from all that was learned, and not under alarm."""
        low, high = self._familiar
        is_far = (
            ((snapshot.z_scores < low) | (snapshot.z_scores > high))
            & snapshot.tested
            & ~snapshot.masked
        )
        ticks = np.where(is_far, self._strange_ticks + 1, self._strange_ticks - 1)
        # The count leaps to its top when it passes the middle, so that the state does not flicker.
        ticks[is_far & (ticks >= _UNFAMILIAR_TICKS)] = 3 * _UNFAMILIAR_TICKS
        self._strange_ticks = np.maximum(ticks, 0)
        return np.flatnonzero(ticks >= _UNFAMILIAR_TICKS).tolist()

    def _meets_the_new(self, snapshot: Snapshot) -> Array:
        """A slow signal is excused for as long as the new lasts.

        A quick one soon shows whether it is predicted well there, and so is excused only as the
        new begins, and only if nothing was wrong before.
        """
        unseen, count = snapshot.learned.reference.unseen, len(snapshot.z_scores)
        is_unusual = (snapshot.z_scores < unseen.usual[0]) | (snapshot.z_scores > unseen.usual[1])
        is_doubted = snapshot.track.state[:count, DOUBTED] > 1 - unseen.inexperience / 2
        is_new = np.array([is_unusual, is_doubted]) & snapshot.tested
        begins = (is_new & ~self._was_new).any(axis=0) & self._was_sound
        self._was_new, self._was_sound = is_new, snapshot.odds < _SOUND
        running_s = snapshot.track.memory[len(snapshot.signals) :, ELAPSED][:count]
        is_on_trial = (running_s < _TRIAL_S) & snapshot.tested & unseen.is_novice
        return is_on_trial | np.where(unseen.is_slow, is_new.any(axis=0), begins)


def _is_lost_pressure(snapshot: Snapshot, i: int) -> bool:
    """No weather and no road halves a pressure."""
    least, _ = snapshot.expected(i)
    return snapshot.signals[i].quantity is Quantity.PRESSURE and least > max(
        2 * snapshot.value(i), 0
    )
