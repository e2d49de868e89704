"""What all the monitors together make of one sensor, part, bus or the vehicle."""

from dataclasses import dataclass, field, replace

from vgatewayd.core.verdicts import ALARMING, SEVERITY, TestResult

# The other monitors each look for one kind of fault, so their passing does not show health.
PRIMARY_MONITOR = {
    "sensor": "rebound",
    "bus": "rebound",
    "part": "model",
    "vehicle": "model",
    "wear": "trend",
}
_NOT_TESTED = {
    "sensor": "It has not been heard yet.",
    "bus": "No frame has been heard yet.",
    "part": "No model judges this part at present; `vgatewayd learn` makes one.",
    "wear": "No drift is known.",
    "vehicle": "No part can be judged at present.",
}
# A score never looks better than the state beside it.
_BEST_SCORE = {"check": 0.4, "drivable": 0.4, "danger": -0.4}


def severity(result: TestResult) -> int:
    return SEVERITY[result.kind][result.state]


@dataclass
class Subject:
    kind: str
    name: str
    results: dict[tuple[str, str], TestResult] = field(default_factory=dict)  # by monitor and test
    published: TestResult | None = None
    since: float = 0.0  # when the published state began

    @property
    def untested_state(self) -> str:
        return next(iter(SEVERITY[self.kind]))

    @property
    def state(self) -> str:
        return self.published.state if self.published else self.untested_state

    @property
    def primary(self) -> TestResult:
        untested = TestResult(
            0.0, self.kind, self.name, self.untested_state, _NOT_TESTED[self.kind]
        )
        return self.results.get((PRIMARY_MONITOR[self.kind], ""), untested)

    def worst(self, time: float) -> TestResult:
        """Of equally bad results, the one with most suspects explains most."""
        primary = self.primary
        alarms = [result for result in self.results.values() if severity(result) >= ALARMING]
        worst = max([primary, *alarms], key=lambda one: (severity(one), len(one.suspects)))
        details = dict(primary.details)
        if details.get("score") is not None:
            details["score"] = min(details["score"], _BEST_SCORE.get(worst.state, 1.0))
        return replace(worst, time=time, name=self.name, details=details)
