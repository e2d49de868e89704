"""Which signals belong to which part, when the user has not said."""

import re
from collections import defaultdict
from collections.abc import Iterable

from vgatewayd.signals.roles.names import words
from vgatewayd.signals.signal import Signal

Parts = dict[str, tuple[str, ...]]

# The first part with a matching word takes the signal. A word matches by its beginning.
_WORDS = {
    "surroundings": r"ambient|amb\b|outside|baro|altitude",
    "tyres": r"tyre|tire|tpms",
    "brakes": r"brake|brk|abs\b",
    "cooling": r"coolant|clnt|radiator|thermostat",
    "transmission": r"trans\b|transm|trn|gear|clutch|atf\b|driveline",
    "lubrication": r"oil",
    "steering": r"steer|ste\b|eps\b",
    "lights": r"light|lamp|headl",
    "battery": r"batt|alternator|volt|charg|soc\b",
    "pedals": r"pedal|pdl|aped|accelerator",
    "exhaust": r"exhaust|cataly|egr\b|dpf\b|nox\b|lambda|oxy|aftertreat",
    "fuel": r"fuel|inject",
    "intake": r"intake|manifold|air flow|maf\b|map\b|throttle|boost|turbo",
    "engine": r"eng\b|engine|rpm|motor|crank|timing",
    "wheels": r"wheel|whl|veh\w* speed|veh v\b",
    "chassis": r"yaw|accel|pitch|roll|suspension",
    "position": r"gps|gnss|latitude|longitude",
    "climate": r"cabin|hvac|climate",
}
_PATTERNS = {part: re.compile(rf"\b(?:{starts})") for part, starts in _WORDS.items()}


def group_signals(signals: Iterable[Signal]) -> Parts:
    """Group sensors by the DBC's `Part` attribute, else by their names, else by their messages."""
    groups = defaultdict(list)
    for signal in signals:
        if signal.is_sensor and not signal.private:
            groups[signal.part or part_by_name(signal)].append(signal.name)
    return {part: tuple(sorted(names)) for part, names in sorted(groups.items())}


def part_by_name(signal: Signal) -> str:
    message, _, name = signal.name.rpartition(".")
    for text in name, message:
        for part, pattern in _PATTERNS.items():
            if pattern.search(words(text)):
                return part
    return message
