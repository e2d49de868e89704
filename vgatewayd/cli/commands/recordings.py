"""Show the recorded drives, their faults, and the hours that learning still needs."""

from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.cli.commands.learn import command as learn_model
from vgatewayd.cli.options import Force, Labels
from vgatewayd.config.root import load_config
from vgatewayd.core.errors import InputError
from vgatewayd.setup import usual_config
from vgatewayd.storage.recordings import Recordings


def command(
    config: Annotated[
        Path | None, typer.Option(help="Default: vgatewayd.toml here, else the service's.")
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Learn the config's model from them now.")
    ] = False,
    due: Annotated[
        bool, typer.Option("--due", help="Exit with 1 unless it is time to learn the first model.")
    ] = False,
    labels: Labels = None,
    force: Force = False,
) -> None:
    if labels and not learn:
        raise InputError("--labels is for learning; add --learn")
    path = config or usual_config()
    settings = load_config(path)
    if not settings.record:
        raise InputError(f"{path}: records nothing; add a line [record] at its end")
    if (learn or due) and not settings.model:
        raise InputError(f'{path}: names no model to learn; add model = "..." at its top')
    try:
        recordings = Recordings(settings).scan()
        for drive in [] if learn or due else recordings.drives:
            print(*drive.describe(), sep="\n  ")
        print(recordings.progress(), flush=True)
        if due and (recordings.hours_needed or not recordings.awaits_model):
            raise typer.Exit(1)
        if learn and settings.model:
            logs = [drive.log for drive in recordings.drives if drive.is_long_enough]
            _learn(logs, path, settings.model, labels, force)
            recordings.mark_learned()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error


def _learn(logs: list[Path], config: Path, model: Path, labels: Path | None, force: bool) -> None:
    if not logs:
        raise InputError(f"{config}: no drive to learn from has been recorded yet")
    model.parent.mkdir(parents=True, exist_ok=True)
    learn_model(logs, out=model, config=config, labels=labels, force=force)
