"""Run the daemon. SIGHUP reloads the config and the model."""

from pathlib import Path
from typing import Annotated

import typer
import uvloop

from vgatewayd.cli.options import CaptureLimit, CapturePath, Force, check_capture
from vgatewayd.config.root import load_config
from vgatewayd.core.errors import within
from vgatewayd.outputs import DEFAULT_CAPTURE_MB
from vgatewayd.runtime.daemon import Daemon, serve


def command(
    config: Annotated[Path, typer.Option(help="The config file.")],
    capture: CapturePath = None,
    capture_limit: CaptureLimit = DEFAULT_CAPTURE_MB,
    force: Force = False,
) -> None:

    check_capture(capture, [config], force)
    daemon = Daemon(load_config(config), capture=capture, capture_mb=capture_limit)
    with within(config):
        uvloop.run(serve(daemon, config))
