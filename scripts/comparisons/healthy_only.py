"""The product's own training, which sees no real fault, on SKAB's protocol."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from time import process_time

import numpy as np
from comparisons.scoring import print_table
from comparisons.skab import HEALTHY_ROWS, Run, alarm_figures, read_runs

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.learned import BOTH, Learned
from vgatewayd.diagnosis.model.readings import ABS_CHANGE, AGE, VALUE
from vgatewayd.diagnosis.model.tracker import TICK
from vgatewayd.learning.calibration.norms import run_segment
from vgatewayd.learning.calibration.thresholds import healthy_evidence
from vgatewayd.learning.data.segments import Segment
from vgatewayd.learning.training import train
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import WINDOW_S

_WINDOWS_A_ROW = round(1 / WINDOW_S)
_EFFORT_FOR_ONE, _EFFORT_FOR_ALL = 0.05, 0.3


def as_segment(name: str, values: Array) -> Segment:
    """The windows that the gateway would make of one sample a second."""
    readings = np.full((len(values), _WINDOWS_A_ROW, values.shape[1], 3), np.nan, np.float32)
    readings[..., VALUE] = values[:, None]
    readings[:, 0, :, ABS_CHANGE] = abs(np.diff(values, axis=0, prepend=values[:1]))
    readings[..., AGE] = (np.arange(_WINDOWS_A_ROW)[:, None] + 0.5) * WINDOW_S
    return Segment(name, 0, np.concatenate(readings))


def learn(runs: Sequence[Run], effort: float, seed: int) -> Learned:
    """The pump is one part. With no DBC, a sensor's resolution and rails come from its values."""
    starts = [run.values[:HEALTHY_ROWS] for run in runs]
    signals = []
    for name, values in zip(runs[0].names, np.concatenate(starts).T, strict=True):
        step = float(np.diff(np.unique(values)).min())
        signals.append(Signal(name, scale=step, highest=2 * float(abs(values).max())))
    segments = [as_segment(str(index), start) for index, start in enumerate(starts)]
    return train(segments, signals, np.zeros(len(signals), "i4"), seed=seed, effort=effort).learned


def alarms_of(learned: Learned, run: Run) -> Array:
    """For each row after the healthy start, whether the newest complete tick raises an alarm."""
    followed = run_segment(as_segment("", run.values), learned.sensors, learned.profile)
    calibration, classifiers = learned.calibration, learned.predictors.classifiers
    scores = healthy_evidence(followed, calibration.norms, classifiers, learned.part_of)
    windows = (np.arange(HEALTHY_ROWS, len(run.values)) + 1) * _WINDOWS_A_ROW
    return (scores[windows // TICK - 1, BOTH] > calibration.threshold).any(axis=1)


def without_temperatures(run: Run) -> Run:
    """Both still drift with the rig's warming, so that 400 s cannot show their healthy range."""
    kept = [i for i, name in enumerate(run.names) if name not in ("Temperature", "Thermocouple")]
    return Run([run.names[i] for i in kept], run.values[:, kept], run.faulty)


def compare(data: Path, seed: int) -> None:
    runs = read_runs(data / "skab")
    faulty = np.concatenate([run.faulty[HEALTHY_ROWS:] for run in runs])

    def row(name: str, groups: list[list[Run]], effort: float) -> list[str]:
        alarms, started = [], process_time()
        for group in groups:
            learned = learn(group, effort, seed)
            alarms += [alarms_of(learned, run) for run in group]
        figures = alarm_figures(np.concatenate(alarms), faulty)
        return [name, *figures, f"{process_time() - started:.0f} s"]

    methods = [
        ("Ours, a model for each run (the protocol)", [[run] for run in runs], _EFFORT_FOR_ONE),
        (
            "The same, without the two temperatures",
            [[without_temperatures(run)] for run in runs],
            _EFFORT_FOR_ONE,
        ),
        ("Ours, one model from all runs' starts", [runs], _EFFORT_FOR_ALL),
    ]
    control = ["Always alarming", *alarm_figures(np.ones_like(faulty), faulty), ""]
    print_table(
        ["Method", "F1", "False alarms", "Missed", "Time"],
        chain([control], (row(*method) for method in methods)),
    )
