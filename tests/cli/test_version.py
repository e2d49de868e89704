import tomllib
from pathlib import Path


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").out == f"vgatewayd {project['version']}\n"
