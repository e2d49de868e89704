"""Options that several commands share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.errors import InputError

Dbcs = Annotated[
    list[Path] | None,
    typer.Option("--dbc", help="A database of the messages. OBD-II and J1939 are built in."),
]
LogConfig = Annotated[
    Path | None, typer.Option("--config", help="Take the buses, DBCs and limits from a config.")
]
CapturePath = Annotated[
    Path | None, typer.Option("--capture", help="Write all buses and WAVE to a pcapng file.")
]
CaptureLimit = Annotated[
    float, typer.Option("--capture-limit", min=0.01, help="The capture's greatest size, in MB.")
]


def require_writable(out: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse now what would fail, or destroy an input, after minutes of work."""
    if out.is_dir():
        raise InputError(f"{out}: is a folder; give the name of a file")
    if not os.access(out if out.exists() else out.parent, os.W_OK):
        raise InputError(f"{out}: cannot be written; {out.parent} must be a folder open to you")
    if os.path.realpath(out) in map(os.path.realpath, filter(None, inputs)):
        raise InputError(f"{out}: is also an input, and would be lost; give another name")
