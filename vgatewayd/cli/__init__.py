"""The command line.

Each module in `commands` is the command of its name: a function `command`, or a Typer `app` for a
group. It imports what is slow inside the function, so that `--help` and other commands stay quick.
"""

import importlib
import os
import pkgutil
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from vgatewayd.cli import commands
from vgatewayd.core.errors import InputError
from vgatewayd.core.logging import configure_logging, printable


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"vgatewayd {version('vgatewayd')}")
        raise typer.Exit


def _begin(
    _: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """A vehicle gateway that tells you which sensor or part is failing."""
    configure_logging()


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_begin)
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    # Threads for the small matrices here would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app()(prog_name="vgatewayd")
    except InputError as error:
        print(f"vgatewayd: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
