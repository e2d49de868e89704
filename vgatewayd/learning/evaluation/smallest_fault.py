"""The smallest fault that a model can be expected to find in each signal."""

from collections.abc import Sequence

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.features import IS_SIZE
from vgatewayd.diagnosis.model.learned import BOTH, Classifiers, Learned
from vgatewayd.diagnosis.model.scores import Scorer
from vgatewayd.diagnosis.model.virtual_sensors import BY_ALL_SIGNALS
from vgatewayd.learning.calibration.thresholds import error_factors
from vgatewayd.learning.data.examples import UNCLEAR, Example

_ENOUGH_CASES = 12  # With fewer of its own, a signal is measured by the cases of all.


def smallest_offsets(
    examples: Sequence[Example], sets: Sequence[Classifiers], learned: Learned
) -> Array:
    """The offset above which most injected ones were found, by classifiers that never saw them."""
    units = learned.sensors.error[:, BY_ALL_SIGNALS] * learned.profile.std
    cases = np.array(
        [
            (e.signal, abs(e.fault.size) / units[e.signal], _is_found(e, sets[e.fold], learned))
            for e in examples
            if e.fault and e.fault.kind == "offset"
        ]
    ).reshape(-1, 3)
    pooled, offsets = _divide(cases), []
    for i in np.flatnonzero(learned.part_of >= 0):
        own = cases[cases[:, 0] == i]
        offsets.append(units[i] * (_divide(own) if len(own) >= _ENOUGH_CASES else pooled))
    return np.array(offsets)


def _is_found(example: Example, classifiers: Classifiers, learned: Learned) -> bool:
    forest = classifiers.forests[learned.part_of[example.signal]]
    scorer = Scorer(classifiers._replace(forests=(forest,)), np.zeros(1, int))
    rows, is_clear = example.rows[:, None].astype(np.float32), example.labels[:, None] != UNCLEAR
    # The examples were made before the calibration widened the healthy errors.
    rows[..., IS_SIZE] /= error_factors(learned.reference.unseen)[example.signal]
    score = scorer.score(rows, is_clear)[:, BOTH].max()
    return bool(score > learned.calibration.threshold[example.signal])


def _divide(cases: Array) -> float:
    """The size that best parts the missed cases from the found, a miss above it counting double."""
    _, sizes, found = cases[np.argsort(cases[:, 1])].T
    gain = np.cumsum(np.where(found, 1, -2)[::-1])[::-1]
    return sizes[gain.argmax()] if len(gain) and gain.max() > 0 else np.inf
