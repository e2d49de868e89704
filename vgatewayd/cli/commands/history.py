"""List a vehicle's drives, problems and wear."""

import json
from typing import Annotated

import typer
from rich.console import Console

from vgatewayd.cli.state_options import DaemonConfig, StateFolder, state_files
from vgatewayd.outputs.terminal.history import history_tables
from vgatewayd.storage.history import History


def command(
    config: DaemonConfig = None,
    state: StateFolder = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it as one object.")] = False,
) -> None:
    tables = ("drive", "log", "summary") if as_json else ("drive",)
    listing = History(state_files(config, state), tables).listing()
    if as_json:
        print(json.dumps(listing))
    else:
        Console().print(history_tables(listing))
