import json

import pytest
from typer.testing import CliRunner

from vgatewayd.assist.steering.recording import ANGLE, SPEED
from vgatewayd.cli.commands.steering import app
from vgatewayd.core.errors import InputError


def steering(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def learn(folder, *options):
    files = folder / "drive.avi", folder / "drive.log", "--dbc", folder / "drive.dbc"
    return steering("learn", *files, "--angle", ANGLE, "--speed", SPEED, *options)


@pytest.mark.slow
def test_simulate_learn_and_evaluate(tmp_path):
    steering("simulate", tmp_path, "--pictures", 120)
    model, twin, page = tmp_path / "<b>.model", tmp_path / "twin.model", tmp_path / "page.html"
    [report] = learn(tmp_path, "--steps", 2, "--out", model)
    learn(tmp_path, "--steps", 2, "--out", twin)
    assert report["pictures"] == 120
    assert model.read_bytes() == twin.read_bytes()
    cloned, control = steering("evaluate", model, "--starts", 1, "--report", page)
    assert (len(cloned["cases"]), control["driver"]) == (10, "always straight")
    assert cloned["accuracy"] < 0.2  # Two steps teach nobody to drive.
    text = page.read_text()
    assert (text.count("<polyline"), text.count("<img")) == (10, 10)
    assert "<b>" not in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--dropout", 1], "--dropout"),
        (["--crop-top", 0.8], "the crops leave"),
        (["--steering-ratio", 0], "ratio is below 1"),
        (["--offset", "nan"], "must be numbers"),
        (["--offset", 600], "check --offset"),
        (["--out", "absent/m"], "cannot be written"),
        (["--out", "drive.log"], "is named twice"),
    ],
)
def test_bad_options_are_refused_before_training(recording, monkeypatch, options, cause):
    monkeypatch.chdir(recording)
    with pytest.raises(InputError, match=cause):
        learn(recording, "--out", "m", *options)


def test_a_recording_is_never_overwritten(recording):
    with pytest.raises(InputError, match="exists already"):
        steering("simulate", recording)
