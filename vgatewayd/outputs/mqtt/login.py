"""The password and certificates with which to log in to a broker."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from vgatewayd.config.mqtt import Mqtt
from vgatewayd.core.errors import InputError

PASSWORD_CREDENTIAL = "mqtt-password"
MAX_PASSWORD = 16_000  # characters; in UTF-8 they always fit MQTT's 65,535 bytes


@dataclass(frozen=True)
class Login:
    username: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None


def read_login(settings: Mqtt, vehicle: str | None = None) -> Login:
    url = urlsplit(settings.url)
    path = settings.password_file or _credential()
    password = _read_password(path) if path else unquote(url.password or "") or None
    username = settings.username or unquote(url.username or "") or (vehicle if password else None)
    return Login(username, password, _tls_context(settings) if settings.tls else None)


def _credential() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return path if folder and (path := Path(folder, PASSWORD_CREDENTIAL)).exists() else None


def _read_password(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            line = file.readline(MAX_PASSWORD + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check password_file in [mqtt]") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8; save the password as UTF-8") from None
    if not (password := line.strip()) or len(line.removesuffix("\n")) > MAX_PASSWORD:
        raise InputError(
            f"{path}: its first line should be the password, of 1 to {MAX_PASSWORD} characters"
        )
    return password


def _tls_context(settings: Mqtt) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        cause = _cause(error, "holds no PEM certificate")
        raise InputError(f"{settings.ca_file}: {cause}; check ca_file in [mqtt]") from None
    # These are the defaults from Python 3.13 on. With them, every Python takes the same brokers.
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if settings.cert_file:
        try:
            # Without a password, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            files = " or ".join(str(f) for f in (settings.cert_file, settings.key_file) if f)
            cause = _cause(error, "not a PEM certificate with its own key, free of a passphrase")
            raise InputError(f"{files}: {cause}; check cert_file and key_file in [mqtt]") from None
    return context


def _cause(error: OSError, if_malformed: str) -> str | None:
    return if_malformed if isinstance(error, ssl.SSLError) else error.strerror
