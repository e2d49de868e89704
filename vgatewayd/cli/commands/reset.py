"""Clear confirmed faults after a repair, whether or not the daemon is running."""

from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.config.root import load_config
from vgatewayd.core.logging import printable
from vgatewayd.storage.spool_faults import request_reset


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Sensors, parts or trouble codes. Default: all.", show_default=False),
    ] = None,
    config: Annotated[Path, typer.Option(help="The daemon's config file.")] = Path(
        "/etc/vgatewayd/vgatewayd.toml"
    ),
) -> None:
    settings = load_config(config)
    faults = request_reset(settings.state_dir, settings.vehicle, names or [])
    for fault in faults:
        print(printable(f"Reset {fault['kind']} {fault['name']}, which was {fault['state']}."))
    if not faults:
        print(printable(f"{settings.vehicle} has no confirmed fault in {settings.state_dir}."))
