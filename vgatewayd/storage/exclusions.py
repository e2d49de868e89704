"""What learning leaves out on account of faulty segments, and how that is listed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vgatewayd.core.logging import printable
from vgatewayd.storage.fault_segments import FaultSegment

# A fault begins before it is confirmed and lingers after it heals. A limit is passed later still.
PART_MARGIN_S, LIMIT_MARGIN_S = 120.0, 300.0

_MOST_NAMES = 5  # in one line


class Timeline(NamedTuple):
    """One drive."""

    start: float
    end: float
    faults: Sequence[FaultSegment]


class Exclusion(NamedTuple):
    start: float
    end: float
    fault: FaultSegment
    is_sensor_only: bool = False  # The other signals of that time are learned.

    def without(self, start: float, end: float) -> list["Exclusion"]:
        before = self._replace(end=min(self.end, start))
        after = self._replace(start=max(self.start, end))
        pieces = [before, after] if start < end else [self]
        return [piece for piece in pieces if piece.start < piece.end]


def exclusions_of(drives: Sequence[Timeline]) -> list[list[Exclusion]]:
    """For each drive, the segments that are left out because of its faults.

    Control units work around a faulty sensor, so all signals are left out with it. One that is
    faulty most of the time would leave little to learn from, so it is left out alone.
    """
    found = [list(_within(drive)) for drive in drives]
    faulty_s: dict[str, float] = defaultdict(float)
    for start, end, fault, _ in (one for own in found for one in own):
        faulty_s[fault.name] += (end - start) * (fault.kind == "sensor")
    half_s = sum(drive.end - drive.start for drive in drives) / 2
    return [
        [
            one._replace(
                is_sensor_only=one.fault.kind == "sensor" and faulty_s[one.fault.name] > half_s
            )
            for one in own
        ]
        for own in found
    ]


def _within(drive: Timeline) -> Iterator[Exclusion]:
    for fault in drive.faults:
        margin_s = LIMIT_MARGIN_S if fault.is_limit else PART_MARGIN_S * (fault.kind == "part")
        start, end = max(fault.start - margin_s, drive.start), min(fault.end + margin_s, drive.end)
        if start < end:
            yield Exclusion(start, end, fault)


def seconds_lost(exclusions: Iterable[Exclusion]) -> float:
    """The time for which at least one of them leaves out every signal."""
    lost_s, reached = 0.0, float("-inf")
    for start, end in sorted(one[:2] for one in exclusions if not one.is_sensor_only):
        lost_s += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return lost_s


def describe(exclusions: Iterable[Exclusion], origin: float) -> Iterator[str]:
    """Times count from `origin`, as in a label. The sensors of a dead ECU share one line."""
    groups: dict[tuple[int, int, bool, str], list[FaultSegment]] = defaultdict(list)
    for start, end, fault, is_sensor_only in exclusions:
        subject = "" if fault.kind == "sensor" else f"{fault.kind} {fault.name}"
        groups[int(start - origin), round(end - origin), is_sensor_only, subject].append(fault)
    for (start, end, is_sensor_only, _), faults in sorted(groups.items()):
        names = list(dict.fromkeys(fault.name for fault in faults))
        who = ", ".join(names[:_MOST_NAMES])
        who += f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        if is_sensor_only:
            who = f"only {who}"
        elif (onset := int(faults[0].start - origin)) > start:
            who += f", from {_clock(onset)}"
        yield printable(f"{_clock(start)} to {_clock(end)}  {who}: {faults[0].reason}")


def _clock(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
