"""`[mqtt]`: the broker that gets the verdicts."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator, model_validator

from vgatewayd.config.section import RelativePath, Section
from vgatewayd.core.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
DEFAULT_SPOOL_MB = 16


class Mqtt(Section):
    url: str = Field(repr=False, max_length=2048)
    """`mqtt://host:1883`, or `mqtts://host:8883` for TLS, which is always verified."""
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    """`auto` is MQTT 5 where the broker speaks it, since only 5 says when it refuses an event."""
    client_id: str | None = Field(
        None, min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$"
    )
    """For a broker that demands a fixed one. No two gateways may share it. Default: random."""
    username: str | None = Field(None, min_length=1, max_length=1024)
    """Default: the URL's, else the vehicle's name if there is a password."""
    password_file: RelativePath | None = None
    """A file whose first line is the password. Default: systemd's credential `mqtt-password`."""
    ca_file: RelativePath | None = None
    """The authorities that may sign the broker's certificate, as PEM. Default: the system's."""
    cert_file: RelativePath | None = None
    """This gateway's client certificate, as PEM."""
    key_file: RelativePath | None = None
    """That certificate's key, without a passphrase, unless `cert_file` holds it."""
    keepalive_s: int = Field(30, ge=1, le=3600)
    """A connection that has gone dead is noticed within about twice this time."""
    spool_mb: float = Field(DEFAULT_SPOOL_MB, ge=0.01, le=64)
    """How much may wait for the broker. Past this, the least important events are dropped."""

    @field_validator("url")
    @classmethod
    def _is_a_broker(cls, url: str) -> str:
        # No message repeats the URL, since it may hold a password.
        try:
            parts = urlsplit(url.strip())
            extra = parts.path.strip("/") or parts.query or parts.fragment
            host = (parts.hostname or "").encode("idna")
            if parts.scheme in PORTS and host and parts.port != 0 and not extra:
                return url.strip()
        except ValueError:
            pass
        raise ValueError("should look like mqtt://host:1883, or mqtts://host:8883 for TLS")

    @field_validator("protocol", mode="before")
    @classmethod
    def _five_needs_no_quotes(cls, protocol: object) -> object:
        return "5" if protocol in (5, "5.0") else protocol

    @model_validator(mode="after")
    def _certificates_are_used(self) -> Self:
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates need TLS; start the url with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs its certificate; add cert_file")
        return self

    @classmethod
    def from_url(cls, url: str) -> Self:
        """The settings for a broker that is named on the command line."""
        try:
            return cls(url=url)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"the broker's URL {cause}") from None

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or PORTS[parts.scheme]

    @property
    def address(self) -> str:
        """The URL without a user or password, for logs and messages."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
