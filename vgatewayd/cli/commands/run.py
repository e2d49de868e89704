import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.cli.options import CaptureLimit, CapturePath, Force, check_capture
from vgatewayd.core.errors import within
from vgatewayd.core.files import PRIVATE_UMASK
from vgatewayd.outputs.capture_size import DEFAULT_CAPTURE_MB


def command(
    config: Annotated[Path, typer.Option(help="The config file.")],
    capture: CapturePath = None,
    capture_limit: CaptureLimit = DEFAULT_CAPTURE_MB,
    force: Force = False,
) -> None:
    """Run the daemon. SIGHUP reloads the config and the model."""
    prepare_process()

    import uvloop

    from vgatewayd.config.root import load_config
    from vgatewayd.runtime.daemon import Daemon, serve

    check_capture(capture, [config], force)
    daemon = Daemon(load_config(config), capture=capture, capture_mb=capture_limit)
    with within(config):
        uvloop.run(serve(daemon, config))


def prepare_process() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    os.umask(PRIVATE_UMASK)
    gc.disable()  # until the daemon is ready, for loading makes many objects and little garbage
    for unused in "asammdf", "scipy":  # python-can and numba would load these of the extras.
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
