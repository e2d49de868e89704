"""The rebound check as a monitor. Its kernel runs while the windows are made."""

from collections.abc import Sequence

from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.monitor import Batch
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.diagnosis.rebound.reasons import result_of
from vgatewayd.diagnosis.store import Store
from vgatewayd.signals.catalog import Catalog


class ReboundMonitor:
    def __init__(self, collector: Collector, catalog: Catalog, store: Store) -> None:
        self._collector, self._catalog, self._store = collector, catalog, store

    def restore(self, faults: Sequence[TestResult]) -> None:
        for fault in self._store.dismissed("rebound"):
            self._collector.dismiss(fault["name"], fault["evidence"].get("value"))
        self._collector.restore(faults)

    def test(self, batch: Batch) -> list[TestResult]:
        return [result_of(change, self._catalog) for change in batch.changes]
