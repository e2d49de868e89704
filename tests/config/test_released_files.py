"""What version 0.1.0 accepted or wrote opens whole."""

import tomllib
from pathlib import Path

from vgatewayd.buses.logs.drives import log_config
from vgatewayd.config.root import load_config
from vgatewayd.learning.data.parts_file import read_parts
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.simulation.drive import DBC

RELEASED = Path(__file__).with_name("released")


def leaves(value, place=()):
    if isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*place, str(key)))
    else:
        yield place, value


def test_every_value_of_the_config_arrives():
    path = RELEASED / "vgatewayd.toml"
    loaded = load_config(path).model_dump(mode="json", by_alias=True)
    loaded["bus"][0]["ids"].sort()
    found, written = dict(leaves(loaded)), dict(leaves(tomllib.loads(path.read_text())))
    assert len(written) > 150
    for place, value in written.items():
        assert found[place] in (value, str(RELEASED / str(value))), place


def test_the_parts_file_keeps_its_parts_and_states_no_role():
    catalog = load_vehicle(log_config([DBC], None)).catalog()
    parts, roles = read_parts(RELEASED / "van.model.parts.toml", catalog)
    assert parts == {
        "engine": ("Engine.Speed", "EngineHeat.CoolantTemp"),
        'roues "arrière"': ("WheelSpeeds.RearLeft", "WheelSpeeds.RearRight"),
    }
    assert roles == {}
