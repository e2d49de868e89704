import pytest

from tests.support import toy_vehicle as toy
from vgatewayd.errors import InputError
from vgatewayd.learning.parts_file import read_parts, write_parts

PARTS = {'Kühler "1"/#': ("Coolant.Temp",), "engine": ("Engine.Speed", "Oil.Pressure")}


def test_written_parts_read_back(tmp_path):
    path = write_parts(PARTS, tmp_path / "parts.toml")
    assert read_parts(path, toy.vehicle().catalog()) == PARTS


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
