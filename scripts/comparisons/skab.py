"""PSM on SKAB: 34 runs of a water pump, with eight sensors read once a second."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from comparisons.rivals import CNN, MLP, Rival, train_rival
from comparisons.scoring import Predict, Train, cross_validate, print_table
from numpy.lib.stride_tricks import sliding_window_view

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.recurrent import fresh_state, recurrent_scores
from vgatewayd.learning.models.recurrent import train_recurrent

HEALTHY_ROWS = 400  # at the start of each run, by SKAB's protocol
_PAST = 32  # rows that the MLP and the CNN see


class Run(NamedTuple):
    names: list[str]
    values: Array  # [row, sensor]
    faulty: Array  # [row]


def read_runs(folder: Path) -> list[Run]:
    runs = []
    for path in sorted(folder.glob("*/[0-9]*.csv")):
        head, *lines = path.read_text().splitlines()
        table = np.loadtxt(lines, np.float32, delimiter=";", usecols=range(1, 10))
        runs.append(Run(head.split(";")[1:9], table[:, :-1], table[:, -1] > 0))
    return runs


def departures(run: Run) -> Array:
    """Each value's distance from the run's healthy start, in units of that start's noise."""
    healthy = run.values[:HEALTHY_ROWS]
    return np.arcsinh((run.values - healthy.mean(axis=0)) / healthy.std(axis=0))


def alarm_figures(alarms: Array, faulty: Array) -> list[str]:
    """F1, false alarms and missed alarms, over the rows of all runs together."""
    f1 = 2 * np.sum(alarms & faulty) / (alarms.sum() + faulty.sum())
    return [f"{f1:.3f}", f"{alarms[~faulty].mean():.2%}", f"{1 - alarms[faulty].mean():.2%}"]


def compare_networks(data: Path, seed: int) -> None:
    runs = read_runs(data / "skab")
    faulty = np.concatenate([run.faulty[HEALTHY_ROWS:] for run in runs])
    groups = np.repeat(np.arange(len(runs)), [len(run.faulty) - HEALTHY_ROWS for run in runs])

    def row(name: str, train: Train, title: str, describe: Callable[[Run], Array]) -> list[str]:
        inputs = np.concatenate([_with_past(describe(run)) for run in runs])
        result = cross_validate(partial(_standardised, train), inputs, faulty, groups, seed)
        return [
            name,
            title,
            f"{np.mean(result.predictions == faulty):.1%}",
            *alarm_figures(result.predictions, faulty),
            f"{result.training_s:.1f} s",
            f"{result.prediction_s * 1e6:.1f} µs",
        ]

    methods = {"PSM": _train_recurrent, "MLP": _rival(MLP), "1-D CNN": _rival(CNN)}
    inputs = {"raw (the paper's)": lambda run: run.values, "departures (ours)": departures}
    print_table(
        ["Network", "Inputs", "Accuracy", "F1", "False alarms", "Missed", "Training", "A row"],
        (row(*method, *kind) for kind in inputs.items() for method in methods.items()),
    )


def _with_past(values: Array) -> Array:
    """`[row, past, sensor]` for the rows after the healthy start."""
    return sliding_window_view(values[HEALTHY_ROWS + 1 - _PAST :], _PAST, axis=0).mT


def _standardised(train: Train, inputs: Array, faulty: Array, seed: int) -> Predict:
    mean, std = inputs[:, -1].mean(axis=0), inputs[:, -1].std(axis=0)
    predict = train((inputs - mean) / std, faulty, seed)
    return lambda rows: predict((rows - mean) / std)


def _rival(rival: Rival) -> Train:
    return lambda inputs, faulty, seed: train_rival(rival, inputs, faulty.astype(int), seed)


def _train_recurrent(inputs: Array, faulty: Array, seed: int) -> Predict:
    """It sees one row at a time, and the runs one after another."""
    network = train_recurrent(inputs[:, -1], np.where(faulty, -1.0, 1.0)[:, None], seed=seed)
    return lambda rows: (
        recurrent_scores(network, rows[:, -1:].copy(), fresh_state(network)).ravel() < 0
    )
