"""Fills the rebound rule table, from a signal's unit and from what healthy drives showed."""

from math import inf, isfinite, nan
from typing import NamedTuple

from vgatewayd.sensors.rebound import CONFIRM_S
from vgatewayd.sensors.tables import REGULAR, RULE, SPORADIC, UNTOLD
from vgatewayd.signals.roles import Quantity, plain_unit
from vgatewayd.signals.signal import Signal

SATURATION_S = 10.0
WHEEL_LOCK_S = 3.0
TRUSTED_HOURS = 0.25  # less than this says too little about jumps and gaps

# Wide on purpose: these are what no road vehicle can read.
_POSSIBLE = {
    Quantity.TEMPERATURE: (-80.0, 1500.0),
    Quantity.VOLTAGE: (-1500.0, 1500.0),
    Quantity.CURRENT: (-3000.0, 3000.0),
    Quantity.ROAD_SPEED: (-500.0, 500.0),
    Quantity.ENGINE_SPEED: (-25_000.0, 25_000.0),
    Quantity.PERCENT: (-1000.0, 1000.0),
}
# These may truly leap to the top of their range, for a while.
_SATURATING = {Quantity.PRESSURE, Quantity.CURRENT, Quantity.PERCENT}
_OXYGEN_SENSORS = range(0x14, 0x1C)  # OBD-II PIDs, whose top value may mean "not ready"
_UNBOUNDED = {Quantity.OTHER, Quantity.TOTAL}


class Rule(NamedTuple):
    """What healthy drives showed of a signal. The margins are added when the rule is used."""

    hours: float  # for which it had a reading
    low: float
    high: float
    jump: float  # the greatest change from one sample to the next
    period_s: float
    gap_s: float  # the longest time between samples
    wait_s: float  # the longest time without a reading, while the bus was awake
    presence: float  # the share of the time that it had a reading
    blamed: float  # the share of the time that the plain check called it faulty


def rule_row(signal: Signal, learned: Rule | None, is_counter: bool) -> tuple[float, ...]:
    row: dict[str, float] = {"expected": False}
    row["low"], row["high"] = possible_range(signal)
    row["low_rail"], row["high_rail"], row["rail_jump"] = _rails(signal)
    row["jump"], row["period_s"], row["ready_s"], row["silence_s"] = inf, 1, inf, nan
    row["confirm_s"] = SATURATION_S if signal.quantity in _SATURATING else CONFIRM_S
    row["count_step"] = abs(signal.scale) * is_counter
    row["pid"], row["bus"] = -1 if signal.pid is None else signal.pid, signal.bus
    row["sending"], row["watched"] = UNTOLD, signal.is_sensor or is_counter
    row["is_road_speed"] = signal.is_sensor and signal.quantity is Quantity.ROAD_SPEED
    row["is_engine_speed"] = signal.is_sensor and signal.quantity is Quantity.ENGINE_SPEED
    if learned and signal.is_sensor:
        _tighten(row, signal, learned)
    return tuple(row[name] for name in RULE.names or ())


def possible_range(signal: Signal) -> tuple[float, float]:
    low, high = _POSSIBLE.get(signal.quantity, (-inf, inf))
    unit = plain_unit(signal.unit)
    if signal.quantity is Quantity.TEMPERATURE and unit.endswith(("f", "fahrenheit")):
        return low * 1.8 + 32, high * 1.8 + 32
    if unit == "kelvin":
        return low + 273, high + 273
    return (low * 1000, high * 1000) if unit.startswith(("mv", "ma", "milli")) else (low, high)


def _rails(signal: Signal) -> tuple[float, float, float]:
    """Only a temperature cannot fall to its low rail at once: a pressure or a voltage can."""
    span = signal.highest - signal.lowest
    is_full_scale = signal.quantity is Quantity.PERCENT and signal.highest <= 105
    is_natural = is_full_scale or signal.pid in _OXYGEN_SENSORS
    if signal.quantity in _UNBOUNDED or is_natural or not isfinite(span):
        return nan, nan, inf
    if signal.quantity is Quantity.TEMPERATURE:
        return signal.lowest, signal.highest, max(min(15.0, span / 4), 2 * abs(signal.scale))
    return nan, signal.highest, span / (2 if signal.quantity in _SATURATING else 4)


def _tighten(row: dict[str, float], signal: Signal, learned: Rule) -> None:
    """Start wide, and tighten only as far as the amount of data justifies."""
    row["expected"] = True
    if learned.presence < 0.9:
        row["sending"] = SPORADIC
    if learned.blamed > 0:
        # This vehicle does, when healthy, what would be a fault in another.
        row["low"], row["high"], row["low_rail"], row["high_rail"] = -inf, inf, nan, nan
    if learned.hours < TRUSTED_HOURS:
        return
    margin = 1.5 + 2 / learned.hours
    if learned.presence >= 0.9:
        row["sending"] = REGULAR
        row["silence_s"] = max(5.0, 10 * learned.period_s, margin * learned.gap_s)
        row["ready_s"] = max(30.0, 2 * margin * learned.wait_s)
    if signal.quantity in _UNBOUNDED or learned.high == learned.low:
        return
    jump = margin * learned.jump + 2 * abs(signal.scale)
    row["jump"], row["period_s"] = jump, learned.period_s
    row["rail_jump"] = min(row["rail_jump"], jump)
    if signal.quantity is Quantity.ROAD_SPEED:
        # A vehicle cannot stop dead, though its wheels can lock for a moment.
        row["low_rail"], row["rail_jump"], row["confirm_s"] = signal.lowest, jump, WHEEL_LOCK_S
