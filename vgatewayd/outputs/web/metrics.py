"""The overview in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from vgatewayd.core.verdicts import SEVERITY
from vgatewayd.outputs.overview import Overview, trouble

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def render_metrics(vehicle: str, overview: Overview) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(vehicle, overview))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _Collector:
    def __init__(self, vehicle: str, overview: Overview) -> None:
        self._vehicle = vehicle
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        overview, family = self._overview, self._family
        stats = overview.topics.get("stats", {})
        buses = overview.buses
        sensors = Counter(sensor["state"] for sensor in overview.sensors.values())
        yield family(
            "vehicle_state",
            "1 for the vehicle's present state.",
            ["state"],
            {(state,): state == overview.state("vehicle") for state in SEVERITY["vehicle"]},
        )
        yield family(
            "vehicle_score",
            "From -1 to 1, which is healthy.",
            [],
            {(): overview.topics.get("vehicle", {}).get("score")},
        )
        yield family(
            "part_state",
            "1 for a part's present state.",
            ["part", "state"],
            {
                (name, state): state == part["state"]
                for name, part in overview.parts.items()
                for state in SEVERITY["part"]
            },
        )
        yield family(
            "part_score",
            "From -1 to 1, which is healthy.",
            ["part"],
            {(name,): part.get("score") for name, part in overview.parts.items()},
        )
        yield family(
            "sensors",
            "How many sensors are in each state.",
            ["state"],
            {(state,): sensors[state] for state in SEVERITY["sensor"]},
        )
        yield family(
            "sensor_state",
            "1 for each sensor that is suspect or faulty.",
            ["sensor", "state"],
            {
                (name, sensor["state"]): 1
                for name, sensor in overview.sensors.items()
                if trouble(sensor["state"])
            },
        )
        yield family(
            "trouble_codes", "How many are active.", [], {(): len(overview.trouble_codes())}
        )
        yield family(
            "bus_state",
            "1 for a bus's present state.",
            ["bus", "state"],
            {(name, bus["state"]): 1 for name, bus in buses.items()},
        )
        yield family(
            "frames_total",
            "Frames read.",
            ["bus"],
            {(name,): bus["frames"] for name, bus in buses.items()},
        )
        yield family(
            "forwarded_total",
            "Frames that a route forwarded.",
            ["route"],
            {(name,): count for name, count in stats.get("routes", {}).items()},
        )
        yield family(
            "drops_total",
            "What was dropped.",
            ["cause"],
            {(cause,): count for cause, count in stats.get("drops", {}).items()},
        )

    def _family(
        self, name: str, meaning: str, labels: list[str], values: Mapping[Any, float | None]
    ) -> Metric:
        """An unknown value has no sample."""
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"vgatewayd_{name}", meaning, labels=["vehicle", *labels])
        for key, value in values.items():
            if value is not None:
                family.add_metric([self._vehicle, *key], value)
        return family
