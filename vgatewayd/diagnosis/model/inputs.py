"""Each signal's recent past, in the form that the virtual sensors read.

Values are standardised. The memory has two rows for each of n signals. Row i is what the others
see of signal i: this window's reading, or its virtual value if it is missing or under alarm.
Row n + i is its own true past, up to the window before.
"""

import math
from typing import NamedTuple

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import inline_kernel, kernel
from vgatewayd.diagnosis.model.readings import AGE, TRAVEL, VALUE
from vgatewayd.signals.windows import WINDOW_S

PARTNERS = 8
LEVEL_BINS, LEVEL_REACH = 96, 4.0  # The bins span this many spreads on either side of the mean.
RATIO_BINS, RATIO_BIN = 256, 0.015  # the latter in the log of a ratio
MOVING = -0.9  # Below this level a vehicle crawls, or an engine idles, in no gear.
SETTLING_S = 10.0  # start-up values come and go in this time, and nothing is judged

# A row begins with what a partner contributes to a virtual sensor's inputs.
LEVEL, STEP, TREND_3, TREND_15, TREND_60, TREND_300 = range(6)
MEAN_3, MEAN_15, MEAN_60, MEAN_300, MOMENT, ELAPSED, ANCHOR, DOUBT = range(6, 14)
MEMORY_WIDTH = 14
_SPANS_S = (3.0, 15.0, 60.0, 300.0)
_DOUBT_FADES_S = 20.0
MOST_NOVELTY = 0.7  # Past this, signals that fail together would excuse each other.

PER_PARTNER = 7
INPUTS = 64  # the partners', then the anchor and the clock; a multiple of the vector width
ANCHOR_INPUT = PARTNERS * PER_PARTNER
INPUT_NAMES = (  # as a model records them, like `FEATURE_NAMES`
    *("input_z_score", "input_step", "input_trend_3", "input_trend_15", "input_trend_60"),
    *("input_trend_300", "input_step_lead"),
    *("start_value", "start_value_60", "start_value_600", "clock_60", "clock_600"),
)


class Profile(NamedTuple):
    """What each signal was like in the healthy drives. Sizes after `spread` are standardised."""

    mean: Array
    spread: Array
    low: Array
    high: Array
    quantum: Array  # its resolution
    step: Array  # its usual change from one reading to the next
    travel: Array  # likewise from one sample to the next
    period: Array  # seconds between readings
    slow: Array  # 1 if where it began a drive tells where it is later, else 0
    leeway: Array  # how far outside its range it may begin a drive, and be taken as weather
    seasonal: Array  # 1 if it differs more between drives than within one, so its range is open
    judged: Array  # 0 for a signal that only serves others as a partner, such as the gear
    restless: Array  # [signal, LEVEL_BINS], -log of the chance that a reading there stays the same
    geared_to: Array  # the signal to which it keeps one of a few fixed ratios; -1 is none
    ratio_origin: Array  # the log of the least ratio in `in_gear`
    in_gear: Array  # [signal, RATIO_BINS], 1 for those ratios


@inline_kernel
def soften(value: float) -> float:
    """Near the identity for small values, and never beyond ±8."""
    return value / (1.0 + abs(value) / 8.0)


@inline_kernel
def is_stale(age: float, period: float) -> bool:
    return not age < 2.0 + 3.0 * period


@kernel
def remember(memory: Array, row: int, level: float, fresh: bool, age: float, step: float) -> None:
    """Add one window to a row. `step` is the signal's usual change."""
    if memory[row, ELAPSED] < SETTLING_S / 2:
        memory[row, LEVEL] = level
        for span in range(4):
            memory[row, MEAN_3 + span] = level
    if memory[row, ELAPSED] < SETTLING_S:
        memory[row, ANCHOR] = level
    memory[row, ELAPSED] += WINDOW_S
    memory[row, MOMENT] = age
    if fresh:
        memory[row, STEP] = soften((level - memory[row, LEVEL]) / step)
    memory[row, LEVEL] = newer = level
    for span in range(4):
        mean = memory[row, MEAN_3 + span]
        mean += (level - mean) * WINDOW_S / _SPANS_S[span]
        memory[row, MEAN_3 + span] = mean
        memory[row, TREND_3 + span] = soften((newer - mean) / (step if span < 2 else 0.5))
        newer = mean


@kernel
def remember_shared(
    memory: Array, reading: Array, profile: Profile, stand_ins: Array, masked: Array
) -> None:
    """Update what the others see. `stand_ins` holds each signal's virtual value and its spread.

    A row's doubt is how far from the truth, or from all that was learned, it may be.
    """
    mean, spread, low, high = profile.mean, profile.spread, profile.low, profile.high
    step, period = profile.step, profile.period
    for i in range(len(reading)):
        level = (reading[i, VALUE] - mean[i]) / spread[i]
        fresh, age = not math.isnan(reading[i, TRAVEL]), reading[i, AGE]
        anchor = memory[len(reading) + i, ANCHOR]
        excused = max(low[i] - anchor, anchor - high[i], 0.0) + MOST_NOVELTY
        doubt = min(max(low[i] - level, level - high[i], 0.0), excused)
        if masked[i] or math.isnan(level) or is_stale(age, period[i]):
            level, doubt, fresh, age = stand_ins[i, 0], stand_ins[i, 1], True, 0.0
        faded = memory[i, DOUBT] * (1.0 - WINDOW_S / _DOUBT_FADES_S)
        memory[i, DOUBT] = max(min(doubt, 30.0), faded)
        remember(memory, i, min(max(level, low[i] - 3.0), high[i] + 3.0), fresh, age, step[i])


@kernel
def remember_own(memory: Array, reading: Array, profile: Profile) -> None:
    mean, spread, period = profile.mean, profile.spread, profile.period
    low, high, leeway = profile.low, profile.high, profile.leeway
    step, count = profile.step, len(reading)
    for i in range(count):
        level = (reading[i, VALUE] - mean[i]) / spread[i]
        if math.isnan(level) or is_stale(reading[i, AGE], period[i]):
            memory[count + i, MOMENT] = math.inf
        else:
            fresh = not math.isnan(reading[i, TRAVEL])
            remember(memory, count + i, level, fresh, reading[i, AGE], step[i])
            anchor = memory[count + i, ANCHOR]
            if not low[i] - leeway[i] <= anchor <= high[i] + leeway[i]:
                memory[count + i, ANCHOR] = min(max(anchor, low[i]), high[i])


@kernel
def gather(
    memory: Array, partners: Array, own: int, age: float, slow: float, inputs: Array
) -> None:
    """Fill one virtual sensor's inputs. A partner of -1 is none.

    Signals that are polled in turn are read at different moments, so each partner also gives
    its last step times its lead over the reading to be predicted, which is `age` old.
    """
    for slot in range(PARTNERS):
        row, first = partners[slot], slot * PER_PARTNER
        if row < 0:
            for k in range(PER_PARTNER):
                inputs[first + k] = 0.0
        else:
            for k in range(PER_PARTNER - 1):
                inputs[first + k] = memory[row, k]
            lead = min(max(memory[row, MOMENT] - age, -1.0), 2.0)
            inputs[first + PER_PARTNER - 1] = memory[row, STEP] * lead
    anchor = memory[own, ANCHOR] * slow
    early, warming = (
        1.0 / (1.0 + memory[own, ELAPSED] / 60.0),
        math.exp(-memory[own, ELAPSED] / 600),
    )
    inputs[ANCHOR_INPUT] = anchor
    inputs[ANCHOR_INPUT + 1] = anchor * early
    inputs[ANCHOR_INPUT + 2] = anchor * warming
    inputs[ANCHOR_INPUT + 3] = early
    inputs[ANCHOR_INPUT + 4] = warming
    inputs[INPUTS - 1] = 1.0
