"""Takes the model's place while there is none."""

from collections.abc import Iterator, Sequence

from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.monitor import Batch, PartOf

NOT_LEARNED = "No model covers this part yet; `vgatewayd learn` makes one from healthy drives."


class NoModelMonitor:
    """Calls a part `unknown` from when its first sensor is heard."""

    def __init__(self, part_of: PartOf) -> None:
        self._part_of = part_of
        self._parts: set[str] = set()

    def restore(self, faults: Sequence[TestResult]) -> None:
        """What an earlier model found cannot be tested, and so it stands."""

    def test(self, batch: Batch) -> Iterator[TestResult]:
        for sensor in batch.results:
            part = self._part_of(sensor.name) if sensor.kind == "sensor" else None
            if part and part not in self._parts:
                self._parts.add(part)
                yield TestResult(sensor.time, "part", part, "unknown", NOT_LEARNED, routine=True)
