"""`[[bus]]`: where frames come from."""

from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from vgatewayd.config.link import LINKS, Address, FlexRay, Most
from vgatewayd.config.section import CanId, Name, RelativePath, Section, beside_the_file
from vgatewayd.core.frames import MAX_STANDARD_ID


class Priority(Section):
    id: CanId
    """The frame's ID."""
    rank: int = Field(ge=0, le=MAX_STANDARD_ID)
    """It ranks as if it had this 11-bit ID: 0 is the most urgent."""


class Bus(Section):
    name: Name
    """How routes, events and signal names refer to this bus."""
    interface: str = "socketcan"
    """`socketcan`, `socket`, `flexray`, `most`, or any python-can interface."""
    channel: str = Field(min_length=1)
    """The network interface, the Unix socket's path, python-can's channel, or a UDP `host:port`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """More arguments for a python-can interface, such as `bitrate`."""
    dbc: tuple[RelativePath, ...] = ()
    """The databases that describe its messages."""
    ids: frozenset[CanId] | None = None
    """Take only these messages from the DBCs, where one database describes several buses."""
    transmit: bool = False
    """Whether anything may be sent on it. Even then, only IDs that the config names are."""
    priority: tuple[Priority, ...] = ()
    """Exceptions to CAN's order of arbitration, which decides what is shed under overload."""
    peers: tuple[Address, ...] = ()
    """FlexRay and MOST: the UDP peers, as `host:port`. No one else is heard."""
    flexray: FlexRay = FlexRay()
    most: Most = Most()

    @field_validator("channel")
    @classmethod
    def _socket_beside_the_file(cls, channel: str, info: ValidationInfo) -> str:
        is_path = info.data.get("interface") == "socket"
        return str(beside_the_file(Path(channel), info)) if is_path else channel

    @property
    def is_can(self) -> bool:
        return self.interface not in LINKS
