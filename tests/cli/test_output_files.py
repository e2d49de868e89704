"""No command replaces a user's file without --force."""

import gzip
import os
from pathlib import Path

import pytest

from vgatewayd.diagnosis.model.file import load_model
from vgatewayd.protocols import pcapng

MINE = b"(1.0) can0 123#00\n"
SIMULATE = "simulate --duration 2 --out a.log.gz --dbc-out a.dbc"
LEARN = "learn a.log.gz --dbc a.dbc --out"
REPLAY = "replay a.log.gz --dbc a.dbc"
CONFIG = '[[bus]]\nname = "a"\ninterface = "socket"\nchannel = "bus.sock"\n'


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("simulate --duration 1 --dbc-out new.dbc --out", "mine.log"),
        ("simulate --duration 1 --out", "mine.log.gz"),
        ("simulate --duration 1 --out new.log --dbc-out", "mine.dbc"),
        (LEARN, "mine.log"),
        (f"{REPLAY} --report", "mine.html"),
        (f"{REPLAY} --capture", "mine.pcapng"),
        ("init a.log.gz --out", "mine.toml"),
    ],
)
def test_a_users_file_is_replaced_only_by_force(cli, command, name):
    cli(SIMULATE)
    Path(name).write_bytes(MINE)
    before = contents()
    said = cli(f"{command} {name}", status=2).err
    assert said.startswith(f"vgatewayd: {name}: exists")
    assert "--force" in said
    assert contents() == before
    cli(f"{command} {name} --force")
    assert Path(name).read_bytes() != MINE
    cli(f"{command} {name}")


@pytest.mark.parametrize("command", ["run --config c.toml", "demo"])
def test_the_daemon_keeps_a_capture_of_another_program(cli, command):
    theirs = pcapng.section() + pcapng.interface(pcapng.SOCKETCAN, "can0")
    Path("theirs.pcapng").write_bytes(theirs)
    Path("c.toml").write_text(CONFIG)
    assert "--force" in cli(f"{command} --capture theirs.pcapng", status=2).err
    assert Path("theirs.pcapng").read_bytes() == theirs


@pytest.mark.parametrize(
    "command",
    [
        "steering evaluate a.model --report",
        "steering learn a.avi a.log --angle A.a --speed A.b --out",
    ],
)
def test_steering_keeps_a_users_file(cli, command):
    pytest.importorskip("jax")
    Path("mine").write_bytes(MINE)
    assert cli(f"{command} mine", status=2).err.startswith("vgatewayd: mine: exists")
    assert "mine" not in cli(f"{command} mine --force", status=2).err  # An input is missing.
    assert Path("mine").read_bytes() == MINE


def test_another_drive_does_not_replace_a_simulated_one(cli):
    cli(SIMULATE)
    assert "a.log.gz: exists" in cli(f"{SIMULATE} --seed 1", status=2).err
    with gzip.open("a.log.gz", "ab") as log:
        log.write(MINE)
    assert "a.log.gz: exists" in cli(SIMULATE, status=2).err


def test_not_even_force_replaces_an_input_or_another_output(cli):
    cli(SIMULATE)
    os.link("a.dbc", "linked")
    for command in (
        f"{LEARN} linked",
        f"{REPLAY} --report r.html --capture r.html",
        "simulate --duration 1 --out b --dbc-out ./b",
        "init a.log.gz --out a.log.gz",
    ):
        assert "is named twice" in cli(f"{command} --force", status=2).err


def test_a_replaced_model_is_kept_and_learning_the_same_again_does_not_lose_it(cli):
    cli(SIMULATE)
    cli(f"{LEARN} m")
    first = Path("m").read_bytes()
    cli(f"{SIMULATE} --duration 4 --force")
    for _ in range(2):
        cli(f"{LEARN} m")
        assert Path("m.old").read_bytes() == first
    assert load_model(Path("m")).hours > load_model(Path("m.old")).hours
    assert not list(Path().glob(".*"))
    Path("m.old").write_bytes(MINE)
    assert "m.old: exists" in cli(f"{LEARN} m", status=2).err


def test_a_report_is_for_its_owner_alone(cli):
    cli(SIMULATE)
    cli(f"{REPLAY} --report r.html")
    assert Path("r.html").stat().st_mode & 0o777 == 0o600
