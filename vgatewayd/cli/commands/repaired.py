"""Say that a part was repaired, so that its faults are cleared and its wear counts from now."""

from typing import Annotated

import typer

from vgatewayd.cli.state_options import DaemonConfig, StateFolder, Undo, named, state_files
from vgatewayd.core.logging import printable
from vgatewayd.diagnosis.model.file import load_model
from vgatewayd.storage.owner import repaired, undo_repair


def command(
    part: Annotated[str, typer.Argument(help="A part, such as `engine`.")],
    config: DaemonConfig = None,
    state: StateFolder = None,
    undo: Undo = False,
) -> None:
    files = state_files(config, state)
    if undo:
        problems = undo_repair(files, part)
    else:
        problems = repaired(
            files, part, load_model(files.model).parts if files.model.exists() else {}
        )
    print(printable(f"{'Took back' if undo else 'Noted'} the repair of {part}."))
    for problem in problems:
        print(printable(f"{'Brought back' if undo else 'Cleared'} {named(problem)}."))
