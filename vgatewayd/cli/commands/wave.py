"""Receive the WAVE records that gateways send."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.outputs.wave.listener import from_capture, from_port

app = typer.Typer(no_args_is_help=True)


@app.command()
def listen(
    capture: Annotated[
        Path | None, typer.Argument(help="Read this pcapng or pcap file in place of a port.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UDP port.")] = 1516,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many records.")] = None,
) -> None:
    """Print a JSON line for each WAVE record, from a UDP port or a capture."""
    for record in islice(from_capture(capture) if capture else from_port(host, port), count):
        print(json.dumps(record), flush=True)
