"""Which signals belong to which part, when no parts file says."""

from collections import defaultdict
from collections.abc import Iterable

from vgatewayd.signals.signal import Signal

Parts = dict[str, tuple[str, ...]]


def group_signals(signals: Iterable[Signal]) -> Parts:
    groups = defaultdict(list)
    for signal in signals:
        if signal.is_sensor and not signal.private:
            groups[signal.part].append(signal.name)
    return {part: tuple(sorted(names)) for part, names in sorted(groups.items())}
