"""Tells the person who makes a model which roles were only guessed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from vgatewayd.core.logging import printable
from vgatewayd.signals.signal import Signal

_MOST_NAMES = 6


def guessed_roles(signals: Iterable[Signal]) -> Iterator[str]:
    """A line for each guess, with the signals that it is about."""
    guesses = defaultdict(list)
    for signal in signals:
        for field in signal.role.guessed:
            value = getattr(signal.role, field)
            guesses[field if value is True else f"{field} {value}"].append(signal.name)
    if guesses:
        yield "These roles are guessed. State the right ones under [roles] in the parts file:"
    for guess, names in sorted(guesses.items()):
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        yield printable(f"  {guess}: {', '.join(sorted(names)[:_MOST_NAMES])}{more}")
