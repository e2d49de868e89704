"""Cross-validation by group, with the CPU time of each method."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from time import process_time

import numpy as np
from sklearn.model_selection import GroupKFold

from vgatewayd.core.frames import Array

FOLDS = 5

Predict = Callable[[Array], Array]
Train = Callable[[Array, Array, int], Predict]  # inputs, labels, seed


@dataclass
class Result:
    predictions: Array  # each by a model that never saw its group
    training_s: float  # for one fold
    prediction_s: float  # for one row, in a batch


def folds(groups: Array, seed: int) -> Iterator[tuple[Array, Array]]:
    return GroupKFold(FOLDS, shuffle=True, random_state=seed).split(groups, groups=groups)


def cross_validate(train: Train, inputs: Array, labels: Array, groups: Array, seed: int) -> Result:
    """Times are the folds' medians, which leaves out compiling."""
    predictions, training_s, prediction_s = np.zeros_like(labels), [], []
    for known, unseen in folds(groups, seed):
        rows, started = inputs[unseen], process_time()
        predict = train(inputs[known], labels[known], seed)
        training_s.append(process_time() - started)
        predict(rows)
        started = process_time()
        predictions[unseen] = predict(rows)
        prediction_s.append((process_time() - started) / len(rows))
    return Result(predictions, float(np.median(training_s)), float(np.median(prediction_s)))


def print_table(head: list[str], rows: Iterable[list[str]]) -> None:
    print("| " + " | ".join(head) + " |\n" + "|---" * len(head) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
