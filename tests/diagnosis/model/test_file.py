from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.support import toy_vehicle as toy
from vgatewayd import DATA
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.core.errors import InputError
from vgatewayd.diagnosis.model import file as model_file
from vgatewayd.diagnosis.model.file import load_model, save_model
from vgatewayd.diagnosis.model.monitor import ModelMonitor
from vgatewayd.learning.learn import learn
from vgatewayd.signals.vehicle import load_vehicle

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture(scope="module")
def model():
    return learn(toy.healthy_logs()[:1], toy.vehicle()).model


@pytest.fixture
def path(model, tmp_path):
    save_model(model, tmp_path / "van.model")
    return tmp_path / "van.model"


def test_a_model_comes_back_as_it_was_saved(model, path):
    loaded = load_model(path)
    assert (loaded.rules, loaded.parts, loaded.codings) == (model.rules, model.parts, model.codings)
    assert list(path.parent.iterdir()) == [path]


def test_any_changed_or_missing_byte_is_refused(path):
    content = path.read_bytes().rstrip()
    for place in np.random.default_rng(0).integers(len(content), size=100):
        changed = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in changed.ljust(path.stat().st_size), content[:place]:
            path.with_suffix(".bad").write_bytes(damaged)
            with pytest.raises(InputError, match=r"van\.bad: .*`vgatewayd learn`"):
                load_model(path.with_suffix(".bad"))


def test_other_files_are_refused_by_their_cause(tmp_path):
    safetensors.numpy.save_file({"weights": np.zeros(3)}, tmp_path / "other")
    for name, cause in (("other", "is not a model"), ("none", "No such file"), ("", "directory")):
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / name)


def test_another_format_is_refused_with_both_versions(path, monkeypatch):
    monkeypatch.setattr(model_file, "VERSION", "3")
    with pytest.raises(InputError, match="has format 2, but this is for 3"):
        load_model(path)


def test_a_failed_write_keeps_the_old_model(model, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        save_model(model, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Oil:", "Lube:", 'needs the signal "Oil.Pressure"'),
        ("(0.25,", "(0.5,", r'"Engine.Speed" with .*scale 0.25.*the DBC has .*scale 0.5'),
    ],
)
def test_a_model_that_does_not_fit_the_dbc_names_the_signal(path, old, new, message):
    dbc = path.with_name("edited.dbc")
    dbc.write_text(toy.dbc().read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        ModelMonitor(load_model(path), load_vehicle(log_config([dbc], None)).catalog())


@pytest.mark.parametrize("stored", [DATA / "demo.model", FORMAT_1 / "healthy.model"], ids="21")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("error_8", ["error_9"], "it has error_8 where .* computes error_9"),
        ("usual_step", [], "it has usual_step where .* computes nothing"),
        ("usual_step", ["usual_step", "more"], "it has nothing where .* computes more"),
    ],
)
def test_a_model_of_other_features_is_refused_by_name(stored, old, new, message, monkeypatch):
    names = list(model_file._FEATURES["healthy"])
    names[names.index(old) : names.index(old) + 1] = new
    monkeypatch.setitem(model_file._FEATURES, "healthy", names)
    with pytest.raises(InputError, match=f"trained on other features: {message}.*vgatewayd learn"):
        load_model(stored)
