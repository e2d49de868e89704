"""Clear confirmed faults, whether or not the daemon is running."""

from typing import Annotated

import typer

from vgatewayd.cli.state_options import DaemonConfig, StateFolder, named, state_files
from vgatewayd.core.logging import printable
from vgatewayd.storage.owner import reset


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Sensors, parts or trouble codes. Default: all.", show_default=False),
    ] = None,
    config: DaemonConfig = None,
    state: StateFolder = None,
) -> None:
    files = state_files(config, state)
    problems = reset(files, names or [])
    for problem in problems:
        print(printable(f"Reset {named(problem)}, which was {problem.worst['state']}."))
    if not problems:
        print(printable(f"There is no confirmed fault in {files.database}."))
