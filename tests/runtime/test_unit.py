import subprocess
from pathlib import Path

from vgatewayd.config.root import load_config

FILES = Path(__file__).parents[2] / "systemd"


def test_the_sandbox_scores_2_5_or_better(program):
    command = [program("systemd-analyze"), "security", "--offline=true", "--threshold=25"]
    result = subprocess.run([*command, FILES / "vgatewayd.service"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Unknown" not in result.stderr


def test_the_first_config_is_valid_and_silent():
    assert [bus.transmit for bus in load_config(FILES / "vgatewayd.toml").bus] == [False]
