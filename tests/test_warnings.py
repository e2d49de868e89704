import os

import pytest


def test_a_warning_fails_a_command_that_a_test_runs(vgatewayd, tmp_path):
    (tmp_path / "typer.py").write_text("import warnings\nwarnings.warn('odd')\nraise SystemExit")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with pytest.raises(AssertionError, match="UserWarning: odd"):
        vgatewayd("--help", env={**os.environ, "PYTHONPATH": path})
