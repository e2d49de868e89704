import re
import subprocess
from pathlib import Path

import pytest
import uvloop
from pydantic import ValidationError

from tests.support.mosquitto import Mosquitto
from vgatewayd.config.mqtt import Mqtt
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.mqtt.broker_limits import Packet
from vgatewayd.outputs.mqtt.client import connect
from vgatewayd.outputs.mqtt.login import read_login

URL = "mqtt://127.0.0.1"


def documented(command):
    """The manual's block of shell commands that holds this one."""
    manual = (Path(__file__).parents[3] / "docs/mqtt.md").read_text()
    [block] = [b for b in re.findall(r"```sh\n(.*?)```", manual, re.S) if command in b]
    return block


def shell(script, folder):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def keys(tmp_path_factory, program):
    program("openssl")
    folder = tmp_path_factory.mktemp("keys")
    script = documented("openssl req").replace("DNS:broker.example.org", "IP:127.0.0.1")
    shell(script.replace("van-7", "van"), folder)
    return folder


@pytest.fixture(scope="module")
def broker(keys):
    settings = (
        f"cafile {keys}/ca.pem\ncertfile {keys}/broker.pem\nkeyfile {keys}/broker.key\n"
        "require_certificate true\nuse_identity_as_username true"
    )
    with Mosquitto(keys, settings) as broker:
        yield broker


def greet(url, **settings):
    async def send():
        async with connect(Mqtt(url=url, **settings)) as client:
            await client.send([Packet("greeting", b"{}")] * 50)

    uvloop.run(send())


def test_the_documented_certificates_work_for_broker_and_client(broker, keys):
    mine = {"cert_file": keys / "van.pem", "key_file": keys / "van.key"}
    greet(f"mqtts://127.0.0.1:{broker.port}", ca_file=keys / "ca.pem", **mine)
    assert "u'van'" in broker.log.read_text()


def test_an_authority_without_key_usage_is_refused_and_the_documented_mend_works(tmp_path, program):
    program("openssl")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
    as_mosquitto_shows = f"""
        openssl req -new -x509 {key} -extensions v3_ca -keyout ca.key -out ca.crt -subj /CN=ca
        openssl req -new {key} -keyout server.key -out server.csr -subj /CN=localhost
        openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt
    """
    shell(as_mosquitto_shows, tmp_path)
    files = f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key"
    with Mosquitto(tmp_path, f"allow_anonymous true\n{files}") as broker:
        url = f"mqtts://localhost:{broker.port}"
        with pytest.raises(InputError, match=r"key usage.*RFC 5280.*docs/mqtt.md"):
            greet(url, ca_file=tmp_path / "ca.crt")
        shell(documented("openssl x509"), tmp_path)
        greet(url, ca_file=tmp_path / "ca.pem")


@pytest.mark.parametrize("client_id", ["", "van\0", "van\n"])
def test_a_client_id_that_mqtt_forbids_is_refused(client_id):
    with pytest.raises(ValidationError, match="client_id"):
        Mqtt(url=URL, client_id=client_id)


@pytest.mark.parametrize(
    ("start", "trusting", "message"),
    [
        ("mqtts://127.0.0.1", False, "certificate verify failed.*ca_file"),
        ("mqtts://localhost", True, "Hostname mismatch.*check the host name"),
        ("mqtts://127.0.0.1", True, "cert_file|client certificate"),
        ("mqtt://127.0.0.1", False, "needs mqtts://"),
    ],
)
def test_a_failure_of_tls_says_what_to_mend(broker, keys, start, trusting, message):
    with pytest.raises(InputError, match=message):
        greet(f"{start}:{broker.port}", ca_file=keys / "ca.pem" if trusting else None)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ca_file": "absent.pem"}, "absent.pem: No such file"),
        ({"ca_file": "ca.key"}, "ca.key: holds no PEM certificate"),
        ({"cert_file": "van.pem", "key_file": "ca.key"}, "ca.key: not a PEM certificate with its"),
        ({"password_file": "absent"}, "absent: No such file.*password_file"),
    ],
)
def test_a_bad_file_is_named(keys, files, message):
    with pytest.raises(InputError, match=message):
        read_login(Mqtt(url="mqtts://127.0.0.1", **{k: keys / f for k, f in files.items()}))


@pytest.mark.parametrize("saved", ["pä ss", "pä ss \n", "pä ss\r\n", "\ufeffpä ss\r\n\r\n"])
def test_a_password_file_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "password").write_bytes(saved.encode())
    login = read_login(Mqtt(url=URL, password_file=tmp_path / "password"), "van")
    assert (login.username, login.password) == ("van", "pä ss")
    assert "ss" not in repr(login)


def test_the_password_can_be_a_systemd_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_login(Mqtt(url=URL), "van").username is None
    (tmp_path / "mqtt-password").write_text("secret")
    assert read_login(Mqtt(url=URL), "van").password == "secret"


def test_a_password_in_the_url_is_used_and_never_shown():
    settings = Mqtt.from_url("mqtts://me:p%40ss@[::1]")
    login = read_login(settings)
    assert (login.username, login.password, settings.port) == ("me", "p@ss", 8883)
    assert settings.address == "mqtts://[::1]"
    assert "p%40ss" not in repr(settings)


@pytest.mark.parametrize(
    "url",
    ["", "host", "host:1883", "http://host", "mqtt://", "mqtt://a..b", "mqtt://me:secret@h:x",
     "mqtt://h:0", "mqtt://h:70000", "mqtt://[::1", "mqtt://me:secret#@h", "mqtt://h/topic"],
)  # fmt: skip
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="should look like mqtt://host:1883") as refusal:
        Mqtt.from_url(url)
    assert "secret" not in str(refusal.value)


def test_a_certificate_is_never_silently_unused():
    with pytest.raises(ValidationError, match="mqtts://"):
        Mqtt(url=URL, ca_file="ca.pem")
