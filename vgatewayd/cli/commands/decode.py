"""Print the signal values of each frame that a DBC knows, as JSON lines."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.buses.logs.drives import log_config
from vgatewayd.cli.options import Dbcs, LogConfig
from vgatewayd.pipeline.listing import decoded_lines
from vgatewayd.signals.vehicle import load_vehicle


def command(
    log: Annotated[Path, typer.Argument(help="A recorded drive.")],
    dbc: Dbcs = None,
    config: LogConfig = None,
) -> None:
    sys.stdout.writelines(decoded_lines(log, load_vehicle(log_config(dbc or [], config, [log]))))
