import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from tests.support.mosquitto import Mosquitto
from tests.support.schemas import check_payload
from vgatewayd import DATA
from vgatewayd.core.verdicts import SEVERITY


@pytest.fixture(scope="module")
def validators(vgatewayd):
    schemas = json.loads(vgatewayd("schema").stdout)
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    return {name: Draft202012Validator(schema) for name, schema in schemas.items()}


def test_the_example_configs_fit_and_a_misspelt_key_does_not(validators):
    examples = [tomllib.loads(path.read_text("utf-8")) for path in DATA.glob("config/*.toml")]
    for example in examples:
        validators["config"].validate(example)
    assert not validators["config"].is_valid(examples[0] | {"web": {"prot": 80}})


@pytest.mark.parametrize("kind", ["sensor", "part", "vehicle"])
def test_the_states_are_those_of_the_judges(validators, kind):
    assert set(validators[kind].schema["properties"]["state"]["enum"]) == set(SEVERITY[kind])


@pytest.mark.slow
def test_all_that_the_parking_demo_publishes_fits(vgatewayd, tmp_path):
    """The usual demo's messages are checked where a browser watches it."""
    with Mosquitto(tmp_path) as broker, broker.subscribe() as heard:
        vgatewayd("demo", "--scenario=parking", "--duration=3", "--port=0", "--mqtt", broker.url)
        heard.catch_up()
    assert "parking" in {check_payload(told.topic, told.payload) for told in heard.messages}


@pytest.mark.slow
def test_trouble_codes_and_signals_of_a_real_drive_fit(vgatewayd, data, tmp_path):
    config = tmp_path / "truck.toml"
    config.write_text('[[bus]]\nname = "a"\nchannel = "a"\n[[publish]]\nsignals = ["*"]\n')
    replayed = vgatewayd("replay", data / "j1939/idle-dm1.log.gz", "--config", config)
    lines = list(map(json.loads, replayed.stdout.splitlines()))
    assert {check_payload(line["topic"], line["payload"]) for line in lines} >= {"signal"}
    assert any(line["payload"].get("active") for line in lines)
