"""The evaluation as one HTML page: scores, the paths driven, and saliency maps."""

import base64
import cmath
import html
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vgatewayd.assist.steering.camera import Camera
from vgatewayd.assist.steering.driving import TrackDrive
from vgatewayd.assist.steering.evaluation import SteeringTrial, accuracy
from vgatewayd.assist.steering.model import SteeringModel
from vgatewayd.assist.steering.pictures import crop
from vgatewayd.assist.steering.tracks import HALF_WIDTH
from vgatewayd.core.frames import Array

_SIGHT_M = 12.0  # how far before a feature its saliency is shown
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { padding: .2rem .7rem; border-bottom: 1px solid #ddd }
td { text-align: right } th { text-align: left } figure { margin: 1rem 0 }
svg { width: 100%; height: 7rem; background: #dfe9d5; display: block }
img { width: 49%; margin-right: 1% } polyline { fill: none; vector-effect: non-scaling-stroke }
"""


class Contender(NamedTuple):
    name: str
    model: SteeringModel | None  # None for the control
    trials: Sequence[SteeringTrial]


def render_page(entries: Sequence[Contender]) -> str:
    sections = "".join(_section(entry, entry.model) for entry in entries if entry.model)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Steering evaluation</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        "<h1>Steering evaluation</h1><p>Measured in simulation, in closed loop, from "
        f"{len(entries[0].trials[0].drives)} starts in each case.</p>"
        f"{_table(entries)}{sections}</html>"
    )


def _table(entries: Sequence[Contender]) -> str:
    def row(title: str, scores: list[float]) -> str:
        return f"<tr><th>{title}" + "".join(f"<td>{score:.1%}" for score in scores)

    rows = [
        row(f"{trials[0].case.name} {trials[0].case.title}", [trial.score for trial in trials])
        for trials in zip(*(entry.trials for entry in entries), strict=True)
    ]
    rows.append(row("Accuracy", [accuracy(entry.trials) for entry in entries]))
    head = "".join(f"<th>{html.escape(entry.name)}" for entry in entries)
    return f"<table><tr><th>Case{head}{''.join(rows)}</table>"


def _section(entry: Contender, model: SteeringModel) -> str:
    design = model.header.design
    paths = "".join(map(_paths, entry.trials))
    single = [trial for trial in entry.trials if len(trial.case.features) == 1]
    return (
        f"<h2>{html.escape(entry.name)}</h2>"
        f"<p>{design.network}, {design.activation}, dropout {design.dropout:g}.</p>"
        "<h3>Paths</h3><p>Each start has bends of its own, so the roads are drawn straightened. "
        "The lines are the middle of the car: blue for a pass, else red. Solid obstacles are "
        f"black, and low ones yellow.</p>{paths}"
        "<h3>Saliency</h3><p>What the network sees, and the pixels that sway its advice.</p>"
        + "".join(_saliency(trial, model) for trial in single)
    )


def _paths(trial: SteeringTrial) -> str:
    finish = trial.drives[0].road.finish
    shapes = [_rectangle(0, -HALF_WIDTH, finish, 2 * HALF_WIDTH, 'fill="#ccc"')]
    for drive in trial.drives:
        for along, across, length, width, _, solid in drive.road.obstacles:
            paint = f'fill="{"#000" if solid else "#e0b000"}" opacity=".6"'
            shapes.append(_rectangle(along - length / 2, -across - width / 2, length, width, paint))
    shapes += map(_path, trial.drives)
    verdicts = Counter(drive.outcome.verdict for drive in trial.drives if drive.outcome)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return (
        f"<figure><figcaption>{trial.case.name} {trial.case.title}: {summary}</figcaption>"
        f'<svg viewBox="0 -7 {finish:g} 14" preserveAspectRatio="none">{"".join(shapes)}</svg>'
        "</figure>"
    )


def _rectangle(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {paint}/>'


def _path(drive: TrackDrive) -> str:
    points = " ".join(f"{along:.1f},{-across:.2f}" for along, across in drive.path)
    colour = "#1560bd" if drive.outcome and drive.outcome.score == 1 else "#d0021b"
    return f'<polyline points="{points}" stroke="{colour}" stroke-width="1.5"/>'


def _saliency(trial: SteeringTrial, model: SteeringModel) -> str:
    road = trial.drives[0].road
    places = [obstacle.along for obstacle in road.obstacles] + [*road.bridges, *road.turn_offs]
    along = places[0] - _SIGHT_M
    view = Camera(road).view(complex(road.point(along)), cmath.phase(road.direction(along)))
    seen = crop(view, model.header.design)
    sway = cv2.GaussianBlur(model.saliency(seen), (0, 0), 1.2)
    levels = cv2.normalize(sway, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    heat = cv2.addWeighted(seen, 0.3, cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 0.8, 0)
    return (
        f"<figure><figcaption>{trial.case.title}</figcaption>"
        f"{_image(seen, 'The view')}{_image(heat, 'Its saliency')}</figure>"
    )


def _image(picture: Array, description: str) -> str:
    data = base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'
