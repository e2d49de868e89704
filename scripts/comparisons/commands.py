"""SKAB through the commands themselves: `learn --labels` with each method, and then `replay`."""

import json
import resource
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from comparisons.scoring import print_table
from comparisons.skab import HEALTHY_ROWS, Run, alarm_figures, read_runs

from vgatewayd.core.frames import Array
from vgatewayd.learning.evaluation.trials import ALARMS

_EPOCH_S = 1_700_000_000
_FIRST_ID = 0x100
_FOLDS = 2
_METHODS = {"`learn --method paper`": "paper", "`learn`": "healthy"}


def write_dbc(names: Sequence[str], path: Path) -> None:
    """Each sensor is a message of one float, and the pump is one part."""
    layouts, attributes = ['VERSION ""', "NS_ :", "BS_:", "BU_: Rig"], []
    for can_id, name in enumerate(names, _FIRST_ID):
        layouts.append(f"\nBO_ {can_id} {name.replace(' ', '')}: 4 Rig")
        layouts.append(' SG_ Value : 0|32@1- (1,0) [0|0] "" Rig')
        attributes.append(f'BA_ "Part" SG_ {can_id} Value "pump";')
        attributes.append(f"SIG_VALTYPE_ {can_id} Value : 1;")
    path.write_text("\n".join([*layouts, '\nBA_DEF_ SG_ "Part" STRING ;', *attributes, ""]))


def write_log(run: Run, path: Path) -> None:
    with path.open("w") as file:
        for second, row in enumerate(run.values.astype("<f4"), _EPOCH_S):
            for can_id, value in enumerate(row, _FIRST_ID):
                print(f"({second}.000000) can0 {can_id:X}#{value.tobytes().hex()}", file=file)


def write_labels(runs: dict[Path, Run], path: Path) -> None:
    rows = ["log,start,end,part,state"]
    for log, run in runs.items():
        bounds = np.flatnonzero(np.diff(run.faulty, prepend=False, append=False)).reshape(-1, 2)
        rows += [f"{log.name},{first},{end},pump,danger" for first, end in bounds]
    path.write_text("\n".join(rows))


def vgatewayd(*arguments: object) -> tuple[str, float]:
    """Its output and its CPU time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "vgatewayd", *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def alarmed_rows(output: str, runs: dict[Path, Run]) -> list[Array]:
    """For each run, the rows during which a sensor or the pump was under alarm."""
    states = {log.name: defaultdict(lambda r=run: r.faulty & False) for log, run in runs.items()}
    for line in map(json.loads, output.splitlines()):
        if line["topic"].endswith("/event"):
            event = line["payload"]
            rows = states[Path(line["log"]).name][event["name"]]
            rows[int(event["time"] - _EPOCH_S) :] = (event["kind"], event["state"]) in ALARMS
    return [np.any([*named.values(), named[None]], axis=0) for named in states.values()]


def compare(data: Path, seed: int) -> None:
    with TemporaryDirectory() as scratch:
        dbc, labels, model = (Path(scratch, name) for name in ("rig.dbc", "labels.csv", "model"))
        runs = {Path(scratch, f"{i}.log"): run for i, run in enumerate(read_runs(data / "skab"))}
        for log, run in runs.items():
            write_log(run, log)
        write_dbc(run.names, dbc)
        folds = np.random.default_rng(seed).permutation(len(runs)) % _FOLDS

        def row(name: str, method: str) -> list[str]:
            alarms, faulty, times = [], [], []
            for fold in range(_FOLDS):
                tested = {log: runs[log] for log, k in zip(runs, folds, strict=True) if k == fold}
                taught = {log: run for log, run in runs.items() if log not in tested}
                write_labels(taught, labels)
                options = "--labels", labels, "--method", method, "--seed", seed, "--out", model
                times.append(vgatewayd("learn", *taught, "--dbc", dbc, *options)[1])
                output = vgatewayd("replay", *tested, "--dbc", dbc, "--model", model)[0]
                alarms += [rows[HEALTHY_ROWS:] for rows in alarmed_rows(output, tested)]
                faulty += [run.faulty[HEALTHY_ROWS:] for run in tested.values()]
            found, truth = np.concatenate(alarms), np.concatenate(faulty)
            accuracy = f"{np.mean(found == truth):.1%}"
            return [name, accuracy, *alarm_figures(found, truth), f"{np.mean(times):.0f} s"]

        print_table(
            ["Command", "Accuracy", "F1", "False alarms", "Missed", "Learning"],
            (row(*method) for method in _METHODS.items()),
        )
