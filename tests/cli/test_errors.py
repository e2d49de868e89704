"""Each bad input gets status 2 and one message that names the file and the cause."""

import socket
import sys

import pytest

from vgatewayd.cli import main

BUS = '[[bus]]\nname = "a"\ninterface = "socket"\nchannel = "bus.sock"\n'
LOG = "(1.0) can0 123#00\n"


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    def run(arguments, files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode("latin-1"))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
        monkeypatch.setattr(sys, "argv", ["vgatewayd", *arguments.split()])
        monkeypatch.setattr("vgatewayd.cli.configure_logging", lambda: None)
        monkeypatch.setattr("vgatewayd.cli.prepare_process", lambda: None)
        with pytest.raises(SystemExit) as ending:
            main()
        output = capsys.readouterr()
        assert (ending.value.code, output.out, output.err.count("\n")) == (2, "", 1)
        return output.err

    return run


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (BUS + '[mqtt]\nulr = "x"', 'mqtt has no key "ulr"; did you mean "url"?'),
        (BUS + "chanel = 1", 'bus #1 has no key "chanel"; did you mean "channel"?'),
        ('[[bus]]\nname = "a"', 'bus #1 needs the key "channel"'),
        (BUS + 'dbc = "a.dbc"', "bus #1 dbc: should be a list"),
        (BUS + BUS, 'two buses are named "a"'),
        ("vehicle = van", "is not valid TOML: Invalid value (at line 1, column 11)"),
        ('\nvehicle = "caf\xe9"', "line 2 is not UTF-8"),
        ("version = 2\n" + BUS, "version: Input should be 1"),
        ("", 'the file needs the key "bus"'),
        (BUS.replace('"socket"', '"pecan"'), 'there is no interface "pecan"'),
        (BUS + '[[signal]]\nname = "A.B"', 'no DBC has the signal "A.B"'),
    ],
)
def test_a_bad_config(refusal, config, message):
    said = refusal("run --config c.toml", {"c.toml": config})
    assert said.startswith("vgatewayd: c.toml: ")
    assert message in said


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("run --config missing.toml", "missing.toml"),
        ("replay a.log missing.log", "missing.log"),
        ("replay junk", "junk"),
        ("replay a.log --capture a.log", "a.log"),
        ("replay a.log --report a.log", "a.log"),
        ("decode a.log --dbc missing.dbc", "missing.dbc"),
        ("decode a.log --dbc junk", "junk"),
        ("replay a.log --model missing.model", "missing.model"),
        ("replay a.log --model junk", "junk"),
    ],
)
def test_a_bad_file(refusal, arguments, culprit):
    said = refusal(arguments, {"a.log": LOG, "junk": "Dear diary,\nnothing.\n"})
    assert said.startswith(f"vgatewayd: {culprit}: ")


def test_a_kernel_without_can(refusal, monkeypatch):
    monkeypatch.setattr(socket, "AF_CAN", 12)  # DECnet, which no kernel has any more
    said = refusal("run --config c.toml", {"c.toml": '[[bus]]\nname = "a"\nchannel = "can0"'})
    assert "this kernel has no SocketCAN" in said
    assert 'interface = "socket"' in said
