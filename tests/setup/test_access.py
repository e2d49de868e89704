import grp
import os
import pwd

import pytest

from vgatewayd.config.root import load_config
from vgatewayd.setup import access, first_config

BUS = '[[bus]]\nname = "a"\nchannel = "a"\n'
URL = "mqtt://van:secret@127.0.0.1"


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def init(cli, tmp_path):
    (tmp_path / "a.log").write_text("(1.0) can0 123#00\n")
    return lambda out, *options: cli("init", tmp_path / "a.log", "--out", out, *options)


def test_a_config_with_a_password_is_private_and_stays_so_as_the_old_one(init, tmp_path):
    init(path := tmp_path / "van.toml", "--mqtt", URL)
    assert mode(path) == 0o600
    path.chmod(0o644)
    init(path, "--force")
    assert URL in (old := tmp_path / "van.toml.old").read_text()
    assert mode(old) == 0o600


def test_the_services_config_is_open_to_its_group_alone(init, tmp_path, monkeypatch):
    monkeypatch.setattr(first_config, "SERVICE_CONFIG", path := tmp_path / "etc/vgatewayd.toml")
    group = grp.getgrnam("daemon") if os.geteuid() == 0 else grp.getgrgid(os.getgid())
    monkeypatch.setattr(access, "SERVICE_USER", group.gr_name)
    init(path)
    assert (mode(path), path.stat().st_gid) == (0o640, group.gr_gid)


@pytest.mark.parametrize(
    ("tables", "secret"),
    [
        (f'[mqtt]\nurl = "{URL}"', "van.toml"),
        ('[web]\ntoken = "0123456789abcdef"', "van.toml"),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"\npassword_file = "key"', "key"),
        ('[mqtt]\nurl = "mqtts://127.0.0.1"\ncert_file = "cert"\nkey_file = "key"', "key"),
    ],
)
def test_doctor_finds_a_secret_that_everyone_can_read(tmp_path, tables, secret):
    path = tmp_path / "van.toml"
    for file in path, tmp_path / "key", tmp_path / "cert":
        file.write_text(BUS + tables)
        file.chmod(0o644)
    (finding,) = access.check_access(load_config(path), path, False)
    assert (finding.level, finding.mend) == ("warn", f"Run `chmod 600 {tmp_path / secret}`.")
    (tmp_path / secret).chmod(0o600)
    assert not list(access.check_access(load_config(path), path, False))


def test_doctor_finds_a_config_that_the_service_cannot_read(tmp_path, monkeypatch):
    (path := tmp_path / "van.toml").write_text(BUS)
    path.chmod(0o600)
    monkeypatch.setattr(access, "SERVICE_USER", "daemon")
    (finding,) = access.check_access(load_config(path), path, True)
    assert (finding.level, finding.text) == ("FAIL", f"the service cannot read {path}")
    monkeypatch.setattr(access, "SERVICE_USER", pwd.getpwuid(os.getuid()).pw_name)
    assert not list(access.check_access(load_config(path), path, True))
