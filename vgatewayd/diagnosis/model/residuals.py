"""Symptoms: running measures of how a signal differs from the opinions on it.

An error is in units of the opinion's own spread, and compressed, so that one wild sample weighs
little. A number in a name is a time scale in seconds. A shift is an error less its own slow
average, which finds a new fault even where the opinion is always somewhat wrong.
"""

import math

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import inline_kernel, kernel
from vgatewayd.diagnosis.model.inputs import (
    ANCHOR,
    DOUBT,
    ELAPSED,
    LEVEL,
    LEVEL_BINS,
    LEVEL_REACH,
    MEAN_60,
    MEAN_300,
    MOMENT,
    MOVING,
    RATIO_BIN,
    RATIO_BINS,
    SETTLING_S,
    Profile,
    is_stale,
)
from vgatewayd.diagnosis.model.readings import AGE, TRAVEL, VALUE
from vgatewayd.diagnosis.model.virtual_sensors import (
    BY_OUTSIDERS,
    BY_OWN_PAST,
    BY_PARTNERS,
    CLEAR_SPREAD,
    EXPECTED,
    SPREAD,
)
from vgatewayd.signals.windows import WINDOW_S

# Symptoms with a direction.
ERROR_2, ERROR_8, ERROR_30, ERROR_120, SHIFT_8, SHIFT_30 = range(6)  # by its partners
OUTSIDE_4, OUTSIDE_30, OUTSIDE_SHIFT = range(6, 9)  # by outsiders
GAP_8, GAP_SHIFT = range(9, 11)  # the partners' error, whatever their spread
CREEP_4, CREEP_30 = range(11, 13)  # errors of its steps
LEAP, OWN_LEAP = range(13, 15)  # the greatest recent such error; the greatest step as such
GAIN = 15  # an error that grows with the expected value
RISE_60, RISE_300, BEYOND = range(16, 19)  # above its own averages; outside the learned range
SIGNED = 19
# Symptoms without one.
SIZE_8, SIZE_30, JITTER_15 = range(19, 22)  # of the partners' error
SURPRISE_4, SURPRISE_15, SURPRISE_60, ZIGZAG_15 = range(22, 26)  # of its steps' errors
LEAP_AGE, LEAP_KEPT = range(26, 28)  # the share of the leap that stayed as an error
STILL, MISSED = range(28, 30)  # how unlikely its standstill is; how far it should have meanwhile
ROUGH_4, ROUGH_30 = range(30, 32)  # its travel from sample to sample
OUT_OF_GEAR_10, OUT_OF_GEAR_60 = range(32, 34)  # the share of time at none of its usual ratios
READING, FLOOR, EXPECTATION, UNSURE, DOUBTED, RUNNING = range(34, 40)
SYMPTOMS = 40
SYMPTOM_NAMES = (
    *("error_2", "error_8", "error_30", "error_120", "shift_8", "shift_30"),
    *("outside_4", "outside_30", "outside_shift", "gap_8", "gap_shift", "creep_4", "creep_30"),
    *("jump", "own_jump", "gain", "rise_60", "rise_300", "out_of_range"),
    *("size_8", "size_30", "jitter_15", "surprise_4", "surprise_15", "surprise_60", "zigzag_15"),
    *("jump_age", "jump_kept", "still", "missed", "rough_4", "rough_30"),
    *("out_of_gear_10", "out_of_gear_60"),
    *("z_score", "floor", "expected", "uncertainty", "doubted", "running"),
)
# Working values, kept in the same row.
_ERROR_300, _OUTSIDE_300, _GAP_300, _RAW, _RAW_8, _ERROR, _STEP_ERROR = range(40, 47)
_LEAP_S, _LEAP_SIZE, _RAW_BEFORE_LEAP, STILL_S, _MISSED, _EXPECTED, _WAITED_S = range(47, 54)
_STILL, _RESTLESS = range(54, 56)
STATE_WIDTH = 56

_LEAP_FADES_S = 60.0
_SLACK = 2.0
_STALL = 2.5  # -log of the chance that one reading stays the same


@inline_kernel
def _compress(value: float) -> float:
    """Linear near zero, and like a square root far from it."""
    value = min(max(value, -1e3), 1e3)
    return value / math.sqrt(math.sqrt(1.0 + value * value / 4.0))


@kernel
def _follow(row: Array, column: int, value: float, weight: float) -> None:
    row[column] += (value - row[column]) * min(weight, 1.0)


@kernel
def _note_errors(row: Array, level: float, opinion: Array, usual: float, dt: float) -> None:
    expected, spread = opinion[BY_PARTNERS, EXPECTED], opinion[BY_PARTNERS, SPREAD]
    clarity = opinion[BY_PARTNERS, CLEAR_SPREAD] / spread
    error = _compress((level - expected) / spread)
    outside = _compress((level - opinion[BY_OUTSIDERS, EXPECTED]) / opinion[BY_OUTSIDERS, SPREAD])
    _follow(row, ERROR_2, error, dt / 2)
    _follow(row, ERROR_8, error, dt / 8)
    _follow(row, ERROR_30, error, dt / 30)
    _follow(row, ERROR_120, error, dt / 120)
    _follow(row, _ERROR_300, error, dt / 300)
    row[SHIFT_8] = row[ERROR_8] - row[_ERROR_300]
    row[SHIFT_30] = row[ERROR_30] - row[_ERROR_300]
    _follow(row, OUTSIDE_4, outside, dt / 4)
    _follow(row, OUTSIDE_30, outside, dt / 30)
    _follow(row, _OUTSIDE_300, outside, dt / 300)
    _follow(row, OUTSIDE_SHIFT, outside - row[_OUTSIDE_300], dt / 10)
    _follow(row, GAP_8, _compress((level - expected) * clarity / usual), dt / 8)
    _follow(row, _GAP_300, row[GAP_8], dt / 300)
    row[GAP_SHIFT] = row[GAP_8] - row[_GAP_300]
    _follow(row, GAIN, error * min(max(expected, -2.0), 2.0), dt / 30)
    _follow(row, SIZE_8, abs(error), dt / 8)
    _follow(row, SIZE_30, abs(error), dt / 30)
    _follow(row, JITTER_15, abs(error - row[_ERROR]), dt / 15)
    _follow(row, UNSURE, _compress(spread / usual), dt / 8)
    row[_ERROR], row[EXPECTATION], row[DOUBTED] = error, expected, 1.0 - clarity


@kernel
def _note_step(row: Array, miss: float, spread: float, own_step: float, dt: float) -> None:
    """`miss` is how far the reading is from where its own past put it."""
    error = _compress(miss / spread)
    _follow(row, CREEP_4, error, dt / 4)
    _follow(row, CREEP_30, error, dt / 30)
    bounded = min(abs(error), 4.0)
    _follow(row, SURPRISE_4, bounded, dt / 4)
    _follow(row, SURPRISE_15, bounded, dt / 15)
    _follow(row, SURPRISE_60, bounded, dt / 60)
    _follow(row, ZIGZAG_15, _compress(-error * row[_STEP_ERROR]), dt / 15)
    _follow(row, LEAP, 0.0, dt / _LEAP_FADES_S)
    _follow(row, OWN_LEAP, 0.0, dt / _LEAP_FADES_S)
    row[_STEP_ERROR] = error
    row[_LEAP_S] += dt
    if abs(error) > abs(row[LEAP]):
        row[LEAP], row[_LEAP_S], row[_LEAP_SIZE] = error, 0.0, miss
        row[_RAW_BEFORE_LEAP], row[_RAW_8] = row[_RAW_8], row[_RAW]
    if abs(own_step) > abs(row[OWN_LEAP]):
        row[OWN_LEAP] = own_step
    _follow(row, _RAW_8, row[_RAW], dt / min(8.0, row[_LEAP_S] + dt))
    kept = (row[_RAW_8] - row[_RAW_BEFORE_LEAP]) / row[_LEAP_SIZE] if row[_LEAP_SIZE] else 0.0
    row[LEAP_KEPT], row[LEAP_AGE] = min(max(kept, -1.0), 2.0), math.sqrt(row[_LEAP_S]) / 4


@inline_kernel
def _note_ratio(
    row: Array, profile: Profile, i: int, reading: Array, memory: Array, dt: float
) -> None:
    j = profile.geared_to[i]
    if j < 0:
        return
    out, own, other = 0.0, reading[i, VALUE], reading[j, VALUE]
    if memory[j, DOUBT] < 0.05:
        if not (min(row[READING], memory[j, LEVEL]) > MOVING and own > 0 and other > 0):
            return
        place = (math.log(own / other) - profile.ratio_origin[i]) / RATIO_BIN
        out = 1.0 - profile.in_gear[i, int(min(max(place, 0.0), RATIO_BINS - 1.0))]
    _follow(row, OUT_OF_GEAR_10, 4 * out, dt / 10)
    _follow(row, OUT_OF_GEAR_60, 4 * out, dt / 60)


@inline_kernel
def _stalls(state: Array, partners: Array) -> bool:
    """Whether a partner stands unusually still too: then the sender or the logger has stalled."""
    stalls = False
    for j in partners:
        stalls |= j >= 0 and state[j, STILL_S] >= 1.5 and state[j, _RESTLESS] > _STALL
    return stalls


@kernel
def observe(
    state: Array,
    profile: Profile,
    errors: Array,
    partners: Array,
    memory: Array,
    reading: Array,
    opinions: Array,
) -> None:
    """Renew the symptoms of each signal that has a new reading. `RUNNING` is 0 for one unjudged."""
    mean, spread, low, high, quantum, step, usual_travel, period, slow = profile[:9]
    judged, restless = profile.judged, profile.restless
    count = len(reading)
    for i in range(count):
        row, own = state[i], count + i
        level, travel = (reading[i, VALUE] - mean[i]) / spread[i], reading[i, TRAVEL] / spread[i]
        row[_WAITED_S] += WINDOW_S
        if not judged[i] or math.isnan(level) or is_stale(reading[i, AGE], period[i]):
            row[RUNNING] = 0.0
            continue
        if math.isnan(travel):
            continue
        dt, row[_WAITED_S] = min(row[_WAITED_S], 3 * period[i]), 0.0
        opinion = opinions[i]
        expected, last_expected = opinion[BY_PARTNERS, EXPECTED], row[_EXPECTED]
        row[_EXPECTED], row[_RAW] = expected, level - expected
        if memory[own, ELAPSED] < SETTLING_S:
            row[FLOOR], row[_RAW_8] = level, level - expected
            continue
        usual = errors[i, BY_PARTNERS] + quantum[i] / 2
        _note_errors(row, level, opinion, usual, dt)
        if memory[own, MOMENT] < math.inf:
            late = max(1.0, dt / (period[i] + WINDOW_S)) ** 2
            own_step = _compress((level - memory[own, LEVEL]) / (step[i] * late))
            miss = level - opinion[BY_OWN_PAST, EXPECTED]
            _note_step(row, miss, opinion[BY_OWN_PAST, SPREAD] * late, own_step, dt)
        if travel > 0:
            row[STILL_S] = row[_STILL] = row[_MISSED] = 0.0
        else:
            place = min(max((level / LEVEL_REACH + 1) / 2, 0.0), 0.999)
            surprise = row[_RESTLESS] = restless[i, int(place * LEVEL_BINS)]
            if _stalls(state, partners[i, BY_PARTNERS]):
                surprise = 0.0
            row[STILL_S] += dt
            row[_STILL] += surprise
            moved = abs(expected - last_expected) * (1.0 - row[DOUBTED]) * min(surprise, 1.0)
            row[_MISSED] += min(moved / (quantum[i] + opinion[BY_PARTNERS, SPREAD] / 2), 3.0)
        row[STILL], row[MISSED] = _compress(row[_STILL] / 4), _compress(row[_MISSED])
        _note_ratio(row, profile, i, reading, memory, dt)
        rough = _compress(travel / usual_travel[i])
        _follow(row, ROUGH_4, rough, dt / 4)
        _follow(row, ROUGH_30, rough, dt / 30)
        row[RISE_60] = _compress(level - memory[own, MEAN_60])
        row[RISE_300] = _compress(level - memory[own, MEAN_300])
        # A slow signal that began past the end of its range may well go further.
        anchor, slack = memory[own, ANCHOR] * slow[i], _SLACK * slow[i]
        lowest = anchor - slack if anchor < low[i] else low[i] - profile.seasonal[i]
        highest = anchor + slack if anchor > high[i] else high[i] + profile.seasonal[i]
        beyond = (level - min(max(level, lowest), highest)) * (1.0 - row[DOUBTED])
        _follow(row, BEYOND, _compress(beyond / usual), dt / 4)
        _follow(row, FLOOR, level, 1.0 if level < row[FLOOR] else dt / 120)
        row[READING] = _compress(level)
        row[RUNNING] = min(memory[own, ELAPSED] / 600.0, 1.0)
