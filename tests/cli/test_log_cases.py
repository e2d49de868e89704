"""Logs as real loggers and converters write them."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture(autouse=True)
def _cases(tmp_path):
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("log", "times"),
    [
        ("csv-dlc-column.csv", [1.0, 1.1]),
        ("asc-negative-time.asc", [-0.2, -0.1, 0.0, 0.1]),
        ("asc-symbolic-names.asc", [1.0, 1.1, 1.2]),
    ],
)
def test_every_frame_is_decoded(cli, log, times):
    lines = cli(f"decode {log} --dbc climate.dbc").out.splitlines()
    expected = [{"time": time, "signals": {"Climate.Outside": 20}} for time in times]
    assert list(map(json.loads, lines)) == expected


def test_ids_need_no_leading_zeros(cli):
    lines = cli("decode short-ids.log --dbc short-ids.dbc").out.splitlines()
    assert [json.loads(line)["time"] for line in lines] == [1.0, 1.01, 1.02]


def test_channel_0_is_can0(cli):
    cli("init asc-channel-0.asc")
    assert tomllib.loads(Path("vgatewayd.toml").read_text())["bus"][0]["channel"] == "can0"


@pytest.mark.parametrize(
    ("log", "cause"),
    [("csv-times-in-ms.csv", "milliseconds"), ("csv-times-all-zero.csv", "the same time")],
)
def test_impossible_times_give_no_verdict_and_no_model_but_can_be_decoded(cli, log, cause):
    for command in "replay", "learn --out van.model":
        said = cli(f"{command} {log} --dbc climate.dbc", status=2).err
        assert f"vgatewayd: {log}: " in said
        assert cause in said
    assert cli(f"decode {log} --dbc climate.dbc").out.count("Climate.Outside") == 200


def test_a_drive_that_starts_before_time_0_is_replayed_whole(cli):
    lines = cli("replay asc-negative-time.asc --dbc climate.dbc").out.splitlines()
    stats = [line for line in map(json.loads, lines) if line["topic"].endswith("/stats")]
    assert [bus["frames"] for bus in stats[-1]["payload"]["buses"].values()] == [4]
