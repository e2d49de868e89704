"""RPS and NNVS on ZeMA's hydraulic rig: 2,205 cycles of 60 s, 17 sensors, four graded parts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from comparisons.rivals import LSTM, MLP, Rival, train_rival
from comparisons.scoring import Predict, Train, cross_validate, print_table
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.forest import (
    Forest,
    fault_probabilities,
    signed_results,
    single_tree_probabilities,
)
from vgatewayd.diagnosis.model.vehicle_network import vehicle_scores
from vgatewayd.learning.models.forest import train_forest
from vgatewayd.learning.models.vehicle_network import train_vehicle_network

PARTS = "Cooler", "Valve", "Pump", "Accumulator"
BEST, WORST = (100, 100, 0, 130), (3, 73, 2, 90)
GOOD, DRIVABLE, DANGER = range(3)
_SEGMENT_S = 10


class Rig(NamedTuple):
    cycles: Array  # [cycle, second, sensor]
    grades: Array  # [cycle, part]
    settings: Array  # [cycle]: a number for each set of four grades


class Method(NamedTuple):
    describe: Callable[[Array], Array]  # cycles to the forests' inputs
    probabilities: Callable[[Forest, Array], Array]


def payloads(cycles: Array) -> Array:
    return cycles.reshape(len(cycles), -1)


def features(cycles: Array) -> Array:
    """What the gateway keeps of a window (mean, travel and jump), for each 10 s of a cycle."""
    shape = len(cycles), -1, _SEGMENT_S, cycles.shape[2]
    changes = abs(np.diff(cycles, axis=1, prepend=cycles[:, :1])).reshape(shape)
    return payloads(np.hstack([cycles.reshape(shape).mean(2), changes.sum(2), changes.max(2)]))


# As in `learn --method paper`: raw values, and the single most confident tree.
PAPER = Method(payloads, single_tree_probabilities)
OURS = Method(features, fault_probabilities)


def read_rig(folder: Path) -> Rig:
    paths = sorted(folder.glob("[A-Z]*"))
    cycles = np.stack([np.loadtxt(path, np.float32) for path in paths], axis=2)
    grades = np.loadtxt(folder / "profile.txt", int)[:, : len(PARTS)]
    return Rig(cycles, grades, np.unique(grades, axis=0, return_inverse=True)[1])


def overall_condition(grades: Array) -> Array:
    """The rig has no such label. A part at its worst is danger, and one worn part is still good."""
    worn = np.where((grades != BEST).sum(axis=-1) > 1, DRIVABLE, GOOD)
    return np.where((grades == WORST).any(axis=-1), DANGER, worn)


def compare_parts(data: Path, seed: int) -> None:
    rig = read_rig(data / "hydraulic")

    def row(name: str, train: Train, inputs: Array) -> list[str]:
        faults = (rig.grades != BEST).T
        results = [cross_validate(train, inputs, faulty, rig.settings, seed) for faulty in faults]
        accuracies = (faults == [result.predictions for result in results]).mean(axis=1)
        return [
            name,
            *(f"{accuracy:.1%}" for accuracy in accuracies),
            f"{np.mean([result.training_s for result in results]):.2f} s",
            f"{np.mean([result.prediction_s for result in results]) * 1e6:.1f} µs",
        ]

    raw, described = payloads(rig.cycles), features(rig.cycles)
    methods = [
        ("RPS, the paper's", partial(_train_part, PAPER), raw),
        ("RPS, ours", partial(_train_part, OURS), described),
        ("Random forest", _library(RandomForestClassifier(random_state=seed)), described),
        ("Gradient boosting", _library(HistGradientBoostingClassifier()), described),
        ("SVM", _library(make_pipeline(StandardScaler(), SVC(C=100))), described),
    ]
    print_table(["Method", *PARTS, "Training", "A cycle"], (row(*method) for method in methods))


def compare_overall(data: Path, seed: int) -> None:
    rig = read_rig(data / "hydraulic")

    def row(name: str, train: Train) -> list[str]:
        result = cross_validate(train, rig.cycles, labels, rig.settings, seed)
        found = result.predictions[:, -1]
        return [
            name,
            f"{np.mean(found == condition):.1%}",
            f"{balanced_accuracy_score(condition, found):.1%}",
            f"{result.training_s:.1f} s",
            f"{result.prediction_s * 1e6:.1f} µs",
        ]

    condition = overall_condition(rig.grades)
    labels = np.column_stack([rig.grades != BEST, rig.grades == WORST, condition])
    methods = [
        ("RPS and NNVS, the paper's", partial(_train_vehicle, PAPER)),
        ("RPS and NNVS, ours", partial(_train_vehicle, OURS)),
        ("MLP", partial(_train_on_payloads, MLP)),
        ("LSTM", partial(_train_on_payloads, LSTM)),
    ]
    head = ["Method", "Accuracy", "Mean of the three classes", "Training", "A cycle"]
    print_table(head, (row(*method) for method in methods))


def _library(classifier: Any) -> Train:
    return lambda inputs, labels, _: clone(classifier).fit(inputs, labels).predict


def _train_part(method: Method, inputs: Array, faulty: Array, seed: int) -> Predict:
    forest = train_forest(inputs, faulty, seed=seed)
    return lambda rows: method.probabilities(forest, rows) > 0.5


def _train_vehicle(method: Method, cycles: Array, labels: Array, seed: int) -> Predict:
    """Each part has two forests: one for any wear, and one for its worst grade."""
    inputs = method.describe(cycles)
    forests = [train_forest(inputs, faulty, seed=seed) for faulty in labels[:, :-1].T]

    def results(cycles: Array) -> Array:
        rows = method.describe(cycles)
        return signed_results(np.column_stack([method.probabilities(f, rows) for f in forests]))

    network = train_vehicle_network(results(cycles), DRIVABLE - labels[:, -1], seed=seed)
    return lambda cycles: np.digitize(-vehicle_scores(network, results(cycles)), [-0.4, 0.4])[
        :, None
    ]


def _train_on_payloads(rival: Rival, cycles: Array, labels: Array, seed: int) -> Predict:
    """Each second of each sensor is standardised by itself, which removes the load's pattern."""
    mean, std = cycles.mean(axis=0), cycles.std(axis=0) + 1e-3
    predict = train_rival(rival, (cycles - mean) / std, labels[:, -1], seed)
    return lambda cycles: predict((cycles - mean) / std)[:, None]
