"""Checks what the owner asks for against the history, and leaves it as a request."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from vgatewayd.core.errors import InputError
from vgatewayd.storage.actions import Action, is_dismissible, request
from vgatewayd.storage.folder import StateFiles
from vgatewayd.storage.history import History
from vgatewayd.storage.problems import ID_LENGTH, Problem


def reset(files: StateFiles, names: Sequence[str]) -> list[Problem]:
    """Clear the standing problems of these names, or all of them, and give those."""
    standing = History(files).standing()
    known = sorted({problem.worst["name"] for problem in standing})
    for name in names:
        if name not in known:
            others = f"those that have are {', '.join(known)}" if known else "nothing has"
            raise InputError(f'{files.folder}: "{name}" has no confirmed fault; {others}')
    chosen = [problem for problem in standing if not names or problem.worst["name"] in names]
    if chosen:
        _request(files, Action("reset", ", ".join(names), chosen))
    return chosen


def dismiss(files: StateFiles, given_id: str, undo: bool = False) -> Problem:
    history = History(files, ("event",))
    problem = _find(history, given_id)
    name = f"{problem.id} ({problem.worst['name']})"
    if undo:
        _undo(history, "dismiss", problem.id, f"{name} has not been dismissed")
    elif not all(map(is_dismissible, problem.faults)):
        raise InputError(
            f"{name} is a safety limit, a warning lamp or a trouble code, and cannot be dismissed; "
            "after a repair, use `vgatewayd repaired` or `vgatewayd reset`"
        )
    elif problem.ended == "dismissed":
        raise InputError(f"{name} has already been dismissed")
    else:
        _request(files, Action("dismiss", problem.id, [problem]))
    return problem


def repaired(files: StateFiles, part: str, parts: Mapping[str, Iterable[str]]) -> list[Problem]:
    """Clear the problems of a part, and give them. `parts` has the signals of the model's parts."""
    history = History(files)
    part_of = {signal: name for name, signals in parts.items() for signal in signals}
    known = {*parts, *filter(None, (_part(problem, part_of) for problem in history.problems()))}
    if part not in known:
        others = f"the parts are {', '.join(sorted(known))}" if known else "no part is known yet"
        raise InputError(f'{files.folder}: has no part "{part}"; {others}')
    chosen = [problem for problem in history.standing() if _part(problem, part_of) == part]
    _request(files, Action("repaired", part, chosen))
    return chosen


def undo_repair(files: StateFiles, part: str) -> list[Problem]:
    return _undo(History(files), "repaired", part, f'"{part}" has no repair to undo').problems


def _find(history: History, given_id: str) -> Problem:
    """A problem is known by its own id, and by that of any of its events."""
    event = history.rows("event").get(given_id, {})
    for problem in history.problems():
        if problem.id == (event.get("problem") or given_id[:ID_LENGTH]):
            return problem
    raise InputError(
        f'{history.files.folder}: no problem has the id "{given_id}"; see `vgatewayd history`'
    )


def _part(problem: Problem, part_of: Mapping[str, str]) -> str | None:
    fault = problem.worst
    if fault["kind"] in ("part", "wear"):
        return fault["name"]
    return part_of.get(fault["name"]) or fault["evidence"].get("part")


def _undo(history: History, kind: str, target: str, refusal: str) -> Action:
    for action in reversed(history.actions()):
        if (action.kind, action.target, action.undone) == (kind, target, None):
            _request(history.files, replace(action, undone=round(time.time(), 3)))
            return action
    raise InputError(f"{history.files.folder}: {refusal}")


def _request(files: StateFiles, action: Action) -> None:
    try:
        request(files, action)
    except OSError as error:
        raise InputError(f"{files.folder}: cannot be written: {error.strerror}") from error
