"""Sets how sensitive a model is, from healthy drives that the predictors had not seen.

A signal raises an alarm when its score is above its threshold, and the thresholds are set for
`FALSE_ALARMS_AN_HOUR`. A few drives show too little of how days differ, so the healthy errors and
the thresholds that they give are both shrunk toward a prior.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.confirmation import can_alarm
from vgatewayd.diagnosis.model.features import Norms
from vgatewayd.diagnosis.model.inputs import Profile
from vgatewayd.diagnosis.model.learned import FALSE_ALARMS_AN_HOUR, Calibration, Classifiers, Unseen
from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.diagnosis.model.residuals import RUNNING
from vgatewayd.diagnosis.model.scores import Scorer
from vgatewayd.diagnosis.model.tracker import TICK, TICK_S
from vgatewayd.learning.calibration.norms import Run, features_over
from vgatewayd.learning.data.segments import hours_of
from vgatewayd.signals.signal import Signal

PRIOR_THRESHOLD = 6.3  # The classifiers reach these log odds for a plain fault.
# Errors on another day are taken to be this many times those within a few drives. One drive shows
# less of a slow signal than of a fast one.
_PRIOR_FAST_ERRORS, _PRIOR_SLOW_ERRORS = 1.5, 2.0

_EPISODE = round(120 / TICK_S)  # ticks on either side of a peak that belong to it
_TAIL = 16  # peaks
_LEAST_THRESHOLD = 3.0
_MOST_SHARES = 10  # On a large bus, a few signals give most of the false alarms.
_GREATEST_RISE = 1.0  # Two peaks say too little of a signal's tail to go further.
_CHUNK = 128  # ticks


class Peak(NamedTuple):
    evidence: float
    log: str
    time: float
    signal: int


class Calibrated(NamedTuple):
    calibration: Calibration
    scores: Array  # [tick, BOTH | FORESTS | RECURRENT, judged signal], of all the healthy drives


def calibrate(
    runs: Sequence[Run],
    sets: Sequence[Classifiers],
    part_of: Array,
    norms: Norms,
    bands: Array,
    unseen: Unseen,
    advance: Callable[[float], None],
) -> Calibrated:
    """`sets` holds, for each fold, the classifiers that have not seen it."""
    norms, scores = norms.widened(error_factors(unseen)), []
    peaks: list[list[Peak]] = [[], [], []]
    for run in runs:
        scores.append(healthy_evidence(run, norms, sets[run.segment.fold], part_of))
        for whose, found in enumerate(peaks):
            found += peaks_of(run, scores[-1][:, whose])
        advance(1 / len(runs))
    hours = hours_of([run.segment for run in runs])
    highest = np.array([of_run.max(axis=0) for of_run in scores], np.float32)
    measured = [signal_thresholds(found, highest[:, k], hours) for k, found in enumerate(peaks)]
    thresholds = shrunk(np.array(measured), PRIOR_THRESHOLD, unseen)
    return Calibrated(Calibration(norms, bands, thresholds), np.concatenate(scores))


def as_in_service(run: Run, signals: Sequence[Signal], profile: Profile, norms: Norms) -> Run:
    """What raises no alarm in service, such as a normal fuel trim, must not raise the threshold."""
    values, is_slow = run.segment.readings[TICK - 1 :: TICK, :, VALUE], profile.slow > 0
    masks = [
        can_alarm(signals, is_slow, values[at], norms.relative(run.residuals[at]))
        for at in _chunks(run)
    ]
    return replace(run, can_alarm=np.concatenate(masks))


def _chunks(run: Run) -> list[slice]:
    return [slice(first, first + _CHUNK) for first in range(0, len(run.residuals), _CHUNK)]


def shrunk(measured: Array | float, prior: Array | float, unseen: Unseen) -> Array:
    return (measured + unseen.inexperience * (prior - measured)).astype(np.float32)


def error_factors(unseen: Unseen) -> Array:
    """[judged signal], how many times the measured errors are taken as healthy."""
    return shrunk(1.0, np.where(unseen.is_slow, _PRIOR_SLOW_ERRORS, _PRIOR_FAST_ERRORS), unseen)


def healthy_evidence(run: Run, norms: Norms, classifiers: Classifiers, part_of: Array) -> Array:
    """[tick, BOTH | FORESTS | RECURRENT, signal]."""
    scorer, tested = Scorer(classifiers, part_of), np.flatnonzero(part_of >= 0)
    counts = run.residuals[..., RUNNING] > 0
    counts = (counts if run.can_alarm is None else counts & run.can_alarm)[:, tested]
    return np.concatenate(
        [
            scorer.score(features_over(norms, run.residuals[at], tested), counts[at])
            for at in _chunks(run)
        ],
        dtype=np.float16,
    )


def peaks_of(run: Run, evidence: Array) -> list[Peak]:
    """The top of each episode in `evidence[tick, signal]`."""
    worst, peaks = evidence.max(axis=1).astype(float), []
    while worst[tick := int(worst.argmax())] > -np.inf:
        time = run.segment.start + (tick + 1) * TICK_S
        peaks.append(Peak(worst[tick], run.segment.log, time, int(evidence[tick].argmax())))
        worst[max(tick - _EPISODE, 0) : tick + _EPISODE] = -np.inf
    return peaks


def threshold_for(peaks: Sequence[Peak], hours: float, rate: float = FALSE_ALARMS_AN_HOUR) -> float:
    """Extend the tail of the peaks, as an exponential, out to the rate of false alarms wanted."""
    tail, width = _tail(peaks)
    threshold = tail[0] + width * math.log(len(tail) / (hours * rate))
    # Scores saturate, so the tail falls off faster than an exponential that starts far down it.
    from_the_top = tail[-1] + width * math.log(max(1 / (hours * rate), 1))
    return max(min(threshold, from_the_top), _LEAST_THRESHOLD)


def signal_thresholds(peaks: Sequence[Peak], highest: Array, hours: float) -> Array:
    """The vehicle's threshold, raised for a signal that would give more than its share of alarms.

    `highest[drive, signal]` is its top score in each drive. One high drive may be chance or a
    fault, so the tail is extended from the second.
    """
    common, share = threshold_for(peaks, hours), 1 / min(highest.shape[1], _MOST_SHARES)
    second = np.sort(highest, axis=0)[-min(2, len(highest))]
    own = second + _tail(peaks)[1] * math.log(2 / (hours * FALSE_ALARMS_AN_HOUR * share))
    return np.clip(own, common, common + _GREATEST_RISE)


def _tail(peaks: Sequence[Peak]) -> tuple[Array, float]:
    """The highest peaks, and their width. The top two may be real faults, and do not widen it."""
    tail = np.sort([peak.evidence for peak in peaks])[-min(_TAIL, len(peaks) // 2 + 1) :]
    excess = tail.clip(max=tail[max(len(tail) - 3, 0)]) - tail[0]
    return tail, max((np.median(excess) / math.log(2) + excess.mean()) / 2, 0.3)
