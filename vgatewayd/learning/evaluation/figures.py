"""An evaluation in figures."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from statistics import median
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import RenderableType
from rich.table import Table

from vgatewayd.core.logging import printable
from vgatewayd.learning.data.fault_injector import SHARES
from vgatewayd.learning.evaluation.trials import DEADLINE_S, Evaluation, Trial

CONFIDENCE = 0.95


def upper_bound(events: int) -> float:
    """The greatest Poisson mean at which so few events are not yet a surprise."""

    def chance(mean: float) -> float:
        logs = (k * math.log(mean) - mean - math.lgamma(k + 1) for k in range(events + 1))
        return sum(map(math.exp, logs))

    return next(mean for mean in count(events + 0.01, 0.01) if chance(mean) <= 1 - CONFIDENCE)


def figures(evaluation: Evaluation) -> dict[str, Any]:
    hours, false_alarms, trials = evaluation
    return {
        "healthy_hours": round(hours, 2),
        "false_alarms": len(false_alarms),
        "false_alarms_per_hour": round(len(false_alarms) / hours, 3),
        "false_alarms_per_hour_at_most": round(upper_bound(len(false_alarms)) / hours, 3),
        **_shares(trials),
    }


def _shares(trials: Sequence[Trial]) -> dict[str, Any]:
    delays = [trial.delay_s for trial in trials if trial.delay_s is not None]
    return {
        "cases": len(trials),
        "found": round(len(delays) / max(len(trials), 1), 3),
        "named": round(sum(trial.is_named for trial in trials) / max(len(trials), 1), 3),
        "median_delay_s": median(delays) if delays else None,
    }


def describe(evaluation: Evaluation) -> Iterator[RenderableType]:
    found = f"Found in {DEADLINE_S // 60} min"
    table = Table("Injected fault", "Cases", found, "Named first", "Median delay", box=SIMPLE_HEAD)
    for kind in (*SHARES, "all"):
        if trials := [trial for trial in evaluation.trials if kind in (trial.fault.kind, "all")]:
            cases, share, named, delay_s = _shares(trials).values()
            delay = "" if delay_s is None else f"{delay_s:.0f} s"
            table.add_row(kind, str(cases), f"{share:.0%}", f"{named:.0%}", delay)
    yield table
    hours, false_alarms, _ = evaluation
    yield (
        f"False alarms: {len(false_alarms)} in {hours:.1f} h, or {len(false_alarms) / hours:.2f} "
        f"an hour; at most {upper_bound(len(false_alarms)) / hours:.2f}, "
        f"with {CONFIDENCE:.0%} confidence."
    )
    for log, event in false_alarms:
        yield printable(f"  {log} at {event['time']:.0f}: {event['reason']}")
