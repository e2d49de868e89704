"""Models of format 1, which the released version learned from the toy vehicle.

To stay small, the healthy one keeps one of its three recurrent networks.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import toy_vehicle as toy
from vgatewayd.diagnosis.model.features import FEATURE_NAMES
from vgatewayd.diagnosis.model.file import load_model, save_model
from vgatewayd.learning.calibration.norms import features_over, run_segment
from vgatewayd.learning.data.recordings import read_recording

FOLDER = Path(__file__).with_name("format-1")
METHODS = ("rebound", "paper", "healthy")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    values, folder = toy.healthy_values(51), tmp_path_factory.mktemp("drives")
    leaking = values["Oil.Pressure"] * (1 - 0.6 * toy.ramp(values, 100, 5))
    unplugged = np.where(toy.ramp(values, 100, 0.5) > 0, toy.OFFSET, values["Coolant.Temp"])
    changes = {"none": {}, "leak": {"Oil.Pressure": leaking}, "open": {"Coolant.Temp": unplugged}}
    return {name: toy.write_log(folder / f"{name}.log", values | changes[name]) for name in changes}


@pytest.mark.parametrize(
    ("method", "fault", "first"),
    [
        *((method, "none", []) for method in METHODS),
        *((method, "open", [(102, "Coolant.Temp", "Coolant.Temp")]) for method in METHODS),
        ("paper", "leak", [(106, "engine", "Oil.Pressure")]),
        # It crossed the threshold at 108 s, and an alarm that only grazes it now waits a tick.
        ("healthy", "leak", [(110, "engine", "Oil.Pressure")]),
    ],
)
def test_it_raises_the_first_alarm_that_the_released_version_did(logs, method, fault, first):
    alarms = toy.alarms(toy.replay(logs[fault], load_model(FOLDER / f"{method}.model")))
    assert [(a["time"] - toy.START, a["name"], a["suspects"][0]) for a in alarms[:1]] == first


@pytest.mark.parametrize("method", METHODS)
def test_it_is_saved_again_whole(method, tmp_path):
    old = load_model(FOLDER / f"{method}.model")
    save_model(old, tmp_path / "new.model")
    new = load_model(tmp_path / "new.model")
    assert (new.rules, new.parts, new.signals) == (old.rules, old.parts, old.signals)
    np.testing.assert_equal(new.learned, old.learned)


def test_its_handicap_and_caution_become_its_calibration():
    calibration = load_model(FOLDER / "healthy.model").learned.calibration
    assert calibration.threshold == pytest.approx([6.3 + 0.071] * 9, abs=1e-3)
    # An error's scale is at least 1.8 as measured, and the least caution was 1.15.
    assert calibration.norms.scale[:9, 0].min() >= 1.8 * 1.15


def test_each_feature_still_means_what_it_did_in_stored_models(logs):
    """If this fails, stored models would be misread: give the changed feature a new name."""
    model, catalog = load_model(FOLDER / "healthy.model"), toy.vehicle().catalog()
    recording = read_recording(logs["leak"], toy.vehicle(), catalog)
    (segment,) = recording.segments([catalog.column(name) for name in model.signals])
    learned = model.learned
    residuals = run_segment(segment, learned.sensors, learned.profile).residuals
    rows = features_over(learned.calibration.norms, residuals, np.flatnonzero(learned.part_of >= 0))
    sizes = dict(zip(FEATURE_NAMES, np.abs(rows).mean(axis=(0, 1)).tolist(), strict=True))
    stored = json.loads((FOLDER / "mean-features.json").read_text())
    assert sizes == pytest.approx(stored, rel=2e-3, abs=1e-5)
