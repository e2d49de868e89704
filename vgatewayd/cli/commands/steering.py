"""Steering advice, cloned from a driver."""

import itertools
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.progress import track

from vgatewayd.assist.steering import require_extra
from vgatewayd.assist.steering.design import Activation, Network, NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.header import KEY, SteeringHeader
from vgatewayd.assist.steering.tracks import TEST_CASES
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.cli.options import Dbcs, Force, LogConfig
from vgatewayd.core.errors import InputError
from vgatewayd.core.files import (
    has_mark,
    has_metadata,
    keeping_old,
    require_model_writable,
    require_writable,
    writing,
)
from vgatewayd.signals.vehicle import load_vehicle

Item = TypeVar("Item")
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]

app = typer.Typer(no_args_is_help=True)
_DESIGN, _CAR = NetworkDesign(), SteeringGeometry()


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(help="Gets drive.avi, drive.log and drive.dbc.")],
    pictures: Annotated[int, typer.Option(min=1, max=100_000, help="Ten a second.")] = 9930,
    seed: Seed = 0,
) -> None:
    """Record the simulated driver in the four training cases."""
    require_extra()
    from vgatewayd.assist.steering import recording

    with writing(folder):
        moments = itertools.islice(recording.training_drives(seed), pictures)
        recording.record(folder, _progress(moments, "Driving", pictures))
    print(json.dumps({"pictures": pictures, "angle": recording.ANGLE, "speed": recording.SPEED}))


@app.command()
def learn(
    pictures: Annotated[
        Path, typer.Argument(help="A front camera's video, or a folder of images.")
    ],
    log: Annotated[Path, typer.Argument(help="The CAN log of the same drive.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    angle: Annotated[str, typer.Option(help="The steering wheel angle's Message.Signal.")],
    speed: Annotated[str, typer.Option(help="The road speed's Message.Signal.")],
    dbc: Dbcs = None,
    config: LogConfig = None,
    offset: Annotated[float, typer.Option(help="Seconds from log start to first picture.")] = 0,
    fps: Annotated[float | None, typer.Option(min=0.01, help="Pictures a second.")] = None,
    network: Annotated[Network, typer.Option(help="The network.")] = _DESIGN.network,
    activation: Annotated[Activation, typer.Option(help="Its activation.")] = _DESIGN.activation,
    dropout: Annotated[float, typer.Option(help="The share dropped.")] = _DESIGN.dropout,
    crop_top: Annotated[float, typer.Option(help="The sky's share.")] = _DESIGN.crop_top,
    crop_bottom: Annotated[float, typer.Option(help="The bonnet's share.")] = _DESIGN.crop_bottom,
    wheelbase: Annotated[float, typer.Option(help="In metres.")] = _CAR.wheelbase,
    steering_ratio: Annotated[
        float, typer.Option(help="Negative if the angle is positive to the right.")
    ] = _CAR.steering_ratio,
    slip: Annotated[float, typer.Option(help="Understeer, in s²/m².")] = _CAR.slip,
    per_bin: Annotated[int, typer.Option(min=5, help="Pictures kept of each steering bin.")] = 400,
    mirror: Annotated[bool, typer.Option(help="Also learn from mirrored pictures.")] = True,
    steps: Annotated[int, typer.Option(min=1, help="Batches of 16 pictures.")] = 2000,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Clone a driver from the pictures and the CAN log of a drive."""
    require_extra()
    try:
        crops = {"crop_top": crop_top, "crop_bottom": crop_bottom}
        design = NetworkDesign(network=network, activation=activation, dropout=dropout, **crops)
        car = SteeringGeometry(wheelbase=wheelbase, steering_ratio=steering_ratio, slip=slip)
    except ValidationError as error:
        first = error.errors()[0]
        option = "".join(f"--{key}: ".replace("_", "-") for key in first["loc"])
        raise InputError(option + first["msg"].removeprefix("Value error, ")) from None
    if not math.isfinite(offset + (fps or 0)):
        raise InputError("--offset and --fps must be numbers")

    from vgatewayd.assist.steering import training, training_set

    is_model = has_metadata(KEY)
    require_model_writable(out, [pictures, log, *(dbc or []), config], is_model, force)
    vehicle = load_vehicle(log_config(dbc or [], config, [log]))
    steering = training_set.read_steering(log, vehicle, angle, speed)
    model, report = training.clone_driver(
        training_set.read_training_set(pictures, steering, design, car, fps, offset),
        SteeringHeader(design=design, car=car, angle=angle, speed=speed),
        steps=steps,
        per_bin=per_bin,
        mirror=mirror,
        seed=seed,
        progress=lambda steps: _progress(steps, "Training", len(steps)),
    )
    with writing(out), keeping_old(out, is_model):
        model.save(out)
    print(json.dumps(report._asdict()))


@app.command()
def evaluate(
    models: Annotated[list[Path], typer.Argument(help="Models from `steering learn`.")],
    report: Annotated[Path, typer.Option(help="The page to write.")] = Path("steering.html"),
    starts: Annotated[int, typer.Option(min=1, max=20, help="Drives of each case.")] = 5,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Drive the ten simulated test cases, with an always-straight driver as the control."""
    require_extra()
    require_writable(report, models, has_mark(b"<title>Steering evaluation</title>"), force)
    from vgatewayd.assist.steering import driving, evaluation, model, page

    entries = []
    drivers = [(str(path), model.load_model(path)) for path in models]
    for name, clone in [*drivers, ("always straight", None)]:
        driver = evaluation.cloned_driver(clone) if clone else driving.always_straight
        cases = _progress(TEST_CASES, "Driving", len(TEST_CASES))
        trials = [evaluation.try_case(case, driver, starts, seed) for case in cases]
        entries.append(page.Contender(name, clone, trials))
        scores = {trial.case.name: round(trial.score, 4) for trial in trials}
        accuracy = round(evaluation.accuracy(trials), 4)
        print(json.dumps({"driver": name, "accuracy": accuracy, "cases": scores}))
    with writing(report):
        report.write_text(page.render_page(entries), encoding="utf-8", errors="replace")


def _progress(items: Iterable[Item], title: str, total: int) -> Iterable[Item]:
    return track(items, title, total, console=Console(stderr=True), refresh_per_second=1)
