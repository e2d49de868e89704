"""Reasons, worded as a mechanic would note them."""

import math
from collections.abc import Sequence

from vgatewayd.diagnosis.isolation.rules import Manner
from vgatewayd.diagnosis.model import residuals as symptom
from vgatewayd.diagnosis.model.snapshot import View
from vgatewayd.diagnosis.model.virtual_sensors import BY_PARTNERS
from vgatewayd.diagnosis.rebound.reasons import reading
from vgatewayd.signals.roles import Quantity

_NAMED = 3  # signals in one sentence

_MANNERS = {
    Manner.FROZEN: "has stayed at {value} for {still}",
    Manner.ERRATIC: "jumps about, now to {value}",
    Manner.LEAPT: "leapt, and reads {value}",
    Manner.ASTRAY: "reads {value}",
}
_IMPOSSIBLE = {
    Manner.FROZEN: "A working sensor would have moved",
    Manner.ERRATIC: "Nothing real changes to and fro so fast",
    Manner.LEAPT: "Nothing real changes so suddenly and then holds",
}


def finding(view: View, i: int, manner: Manner, opinion: int = BY_PARTNERS) -> str:
    signal, still_s = view.signals[i], view.track.state[i, symptom.STILL_S]
    what = _MANNERS[manner].format(value=_amount(view, i, view.value(i)), still=duration(still_s))
    is_warming = signal.quantity is Quantity.TEMPERATURE
    when = f"after {duration(view.running_s(i))} at this load" if is_warming else "at present"
    return f"{signal.name} {what}; {_span(view, i, *view.expected(i, opinion))} is expected {when}."


def sensor_note(view: View, manner: Manner, witnesses: Sequence[int]) -> str:
    why = (
        f"A real change would show in {_names(view, witnesses)} too"
        if witnesses
        else _IMPOSSIBLE[manner]
    )
    return f"{why}, so check the sensor and its wiring."


def part_note(view: View, part: str, others: Sequence[int]) -> str:
    verb = "is" if len(others) == 1 else "are"
    return f"{_names(view, others)} {verb} off too, so the sensors agree: check the {part}."


def undecided_note(part: str) -> str:
    return f"Sensor or part: no other signal yet tells which, so check the sensor and the {part}."


def commanded_note(part: str) -> str:
    return f"Its control unit asks for that in answer to what it measures, so check the {part}."


def unfamiliar_note(view: View, i: int) -> str:
    profile = view.learned.profile
    learned = _span(view, i, view.in_unit(i, profile.low[i]), view.in_unit(i, profile.high[i]))
    return (
        f"Unfamiliar conditions: {view.signals[i].name} reads {_amount(view, i, view.value(i))}, "
        f"and only {learned} was learned. That may be a fault, so check the reading."
    )


def unseen_note(view: View, i: int) -> str:
    return (
        f"Unfamiliar conditions: {finding(view, i, Manner.ASTRAY)} Too few drives were learned "
        "to tell whether that is a fault, so check the reading."
    )


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def rounded(view: View, i: int, value: float) -> float:
    """To no more digits than the signal can tell apart."""
    profile = view.learned.profile
    least = float(profile.spread[i]) * max(float(profile.quantum[i]), 0.01)
    return round(value, -math.floor(math.log10(least * 1.01))) + 0.0


def _amount(view: View, i: int, value: float) -> str:
    return reading(rounded(view, i, value), view.signals[i])


def _span(view: View, i: int, low: float, high: float) -> str:
    if rounded(view, i, low) == rounded(view, i, high):
        return _amount(view, i, high)
    return f"{rounded(view, i, low):g} to {_amount(view, i, high)}"


def _names(view: View, signals: Sequence[int]) -> str:
    *first, last = (view.signals[i].name for i in signals[:_NAMED])
    return f"{', '.join(first)} and {last}" if first else last
