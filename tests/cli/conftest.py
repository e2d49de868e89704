import sys

import pytest

from vgatewayd.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process and in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    monkeypatch.setattr("vgatewayd.cli.configure_logging", lambda: None)
    monkeypatch.setattr("vgatewayd.cli.prepare_process", lambda: None)

    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["vgatewayd", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        output = capsys.readouterr()
        assert ending.value.code == status, output.err
        return output

    return run
