import pytest

from tests.support import toy_vehicle as toy
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.core.errors import InputError
from vgatewayd.diagnosis.model.file import load_model
from vgatewayd.learning.data.parts_file import read_parts, write_parts
from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.vehicle import load_vehicle

PARTS = {'Kühler "1"/#': ("Coolant.Temp",), "engine": ("Engine.Speed", "Oil.Pressure")}


def test_written_parts_read_back(tmp_path):
    path = write_parts(PARTS, tmp_path / "parts.toml")
    assert read_parts(path, toy.vehicle().catalog()) == (PARTS, {})


def test_an_edited_file_is_never_overwritten(tmp_path):
    path = write_parts(PARTS, tmp_path / "parts.toml")
    assert write_parts(PARTS, path) == path
    path.write_text("# mine")
    assert write_parts(PARTS, path).name == "parts.new.toml"
    (newer := tmp_path / "parts.new.toml").write_text("# mine")
    assert write_parts(PARTS, path).name == "parts.new1.toml"
    assert path.read_text() == newer.read_text() == "# mine"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('a = ["Oil.Presure"]', 'did you mean "Oil.Pressure"'),
        ('a = ["Oil.Pressure"]\nb = ["Oil.Pressure"]', "is in both a and b"),
        ('a = "Oil.Pressure"', "should be a list"),
    ],
)
def test_a_bad_grouping_is_refused(tmp_path, lines, message):
    (tmp_path / "parts.toml").write_text(f"[parts]\n{lines}")
    with pytest.raises(InputError, match=message):
        read_parts(tmp_path / "parts.toml", toy.vehicle().catalog())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"Oil.Presure" = { part = "a" }', 'did you mean "Oil.Pressure"'),
        ('"Oil.Pressure" = { quantity = "heat" }', "temperature"),
        ('"Oil.Pressure" = { positon = "left" }', '"position"'),
        ('"Oil.Pressure" = { quantity = "voltage" }', "parts.toml: .* but its unit is"),
        ('Oil.Pressure = { part = "a" }', "in quotes"),
        ("", "names no part and no role"),
    ],
)
def test_a_bad_role_is_refused(tmp_path, line, message):
    (tmp_path / "parts.toml").write_text(f"[roles]\n{line}")
    with pytest.raises(InputError, match=message):
        read_parts(tmp_path / "parts.toml", toy.vehicle().catalog())


def test_a_guess_is_shown_and_once_stated_is_known_wherever_the_model_goes(tmp_path, vgatewayd):
    dbc, log, model = tmp_path / "a.dbc", tmp_path / "a.log", tmp_path / "a.model"
    dbc.write_text(
        'VERSION ""\nBU_: E\nBO_ 1 M: 2 E\n SG_ EngSpeed : 0|16@1+ (1,0) [0|0] "rpm" E\n'
    )
    log.write_text("".join(f"({n / 10}) can0 001#{n % 9:02X}04\n" for n in range(1, 600)))
    command = "learn", log, "--dbc", dbc, "--out", model
    assert "quantity engine speed: M.EngSpeed" in vgatewayd(*command).stdout

    parts = tmp_path / "a.model.parts.toml"
    parts.write_text(parts.read_text().replace('# "M.', '"M.'))
    assert "guessed" not in vgatewayd(*command, "--parts", parts).stdout

    catalog = load_vehicle(log_config([dbc], None)).catalog()
    column = catalog.column("M.EngSpeed")
    assert catalog.signals[column].role.known.quantity is Quantity.ROTATION
    load_model(model).check_fit(catalog)
    assert catalog.signals[column].role.known.quantity is Quantity.ENGINE_SPEED
