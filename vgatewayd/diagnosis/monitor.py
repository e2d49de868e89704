"""What every monitor takes and gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from vgatewayd.core.frames import Array, Frames
from vgatewayd.core.verdicts import TestResult
from vgatewayd.signals.windows import Windows


@dataclass(frozen=True)
class Expectation:
    """What the model made of some windows."""

    columns: Array  # [n], the signals' columns in the windows
    low: Array  # [window, n], the band in which each was expected; NaN where nothing was
    high: Array
    parts: tuple[str, ...]
    scores: Array  # [window, part], -1..1; NaN where unknown
    vehicle: Array  # [window], likewise


@dataclass(frozen=True)
class DriveCycle:
    number: int  # from 1, in the order driven; 0 before the first
    start: float  # in Unix seconds
    end: float  # so far
    driving_s: float


@dataclass(frozen=True)
class Batch:
    """What has happened since the last batch. No result may depend on where batches are cut."""

    until: float
    frames: Frames  # with long messages joined
    windows: Windows  # There may be none.
    changes: Array  # of the sensors' and buses' states in those windows
    reports: Sequence[TestResult]  # of the control units' own codes and lamps
    drive: DriveCycle = DriveCycle(0, 0.0, 0.0, 0.0)
    unix_offset: float = 0.0  # added to a time of the pipeline, gives Unix seconds
    standing: Sequence[tuple[str, TestResult]] = ()  # the faults so far, each with its monitor
    is_checkpoint: bool = False  # Now is the time to put into the store what must last.
    results: list[TestResult] = field(default_factory=list)  # of the monitors that ran before
    expectations: list[Expectation] = field(default_factory=list)  # of the model, for plots


class Monitor(Protocol):
    def restore(self, faults: Sequence[TestResult]) -> None:
        """Take up this monitor's standing faults before the first batch, so as to test them."""

    def test(self, batch: Batch) -> Iterable[TestResult]:
        """Give a result whenever one changes. Say `ok` or `safe` only if the test could fail."""


PartOf = Callable[[str], str | None]
