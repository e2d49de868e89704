"""Watch the daemon find faults in a simulated vehicle. It needs no root, bus or broker."""

import os
import sys
from typing import Annotated

import structlog
import typer
import uvloop

from vgatewayd.cli.options import CapturePath, Force, check_capture
from vgatewayd.config.mqtt import Mqtt
from vgatewayd.core.errors import InputError
from vgatewayd.demo.session import run_demo
from vgatewayd.simulation.faults import DEMO_S, SCENARIO_NAMES, check_scenario


def command(
    scenario: Annotated[
        str, typer.Option(help=f"One of {', '.join(SCENARIO_NAMES)}.")
    ] = "sensor-and-part",
    duration: Annotated[float, typer.Option(max=DEMO_S, help="Seconds of driving.")] = DEMO_S,
    mqtt: Annotated[
        str | None, typer.Option(help="A broker's URL. Default: an embedded broker.")
    ] = None,
    capture: CapturePath = None,
    force: Force = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The dashboard's. Default: 8470, or any that is free."),
    ] = None,
) -> None:
    check_scenario(scenario)
    if not duration > 0:
        raise InputError("--duration must be a number of seconds above 0")

    broker = None if mqtt is None else Mqtt.from_url(mqtt)
    print("Starting. The first run takes longer, as it compiles for this machine.", file=sys.stderr)
    if not os.environ.get("VGATEWAYD_DEBUG"):  # The narrator tells the events.
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))

    check_capture(capture, [], force)
    uvloop.run(run_demo(scenario, duration, broker, port, capture))
