"""Trouble codes and lamps as a monitor. The control units run its tests."""

from collections.abc import Sequence

from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.codes.listener import Listener
from vgatewayd.diagnosis.monitor import Batch


class CodesMonitor:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def restore(self, faults: Sequence[TestResult]) -> None:
        self._listener.restore(faults)

    def test(self, batch: Batch) -> Sequence[TestResult]:
        return batch.reports
