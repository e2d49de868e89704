"""`[[route]]`: what is forwarded from one bus to another."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vgatewayd.config.link import NodeAddress, Repetition
from vgatewayd.config.section import CanId, Name, Section

MAX_ROUTES = 4096
DEADLINE_MS = 200.0

Operation = Annotated[int, Field(ge=0, le=15)]


class End(Section):
    bus: Name
    """The name of a bus."""
    id: CanId | None = None
    """A CAN ID, a FlexRay slot, or a MOST function as 0xBBIIFFF (block, instance, function)."""
    message: Name | None = None
    """A message of the bus's DBC, in place of `id`."""
    extended: bool | None = None
    """CAN: whether IDs have 29 bits. Default: if `id` is above 0x7FF, or an address is given."""
    tunnel: CanId | None = None
    """The CAN ID, slot or function whose frames carry whole messages of any size, in segments."""
    base_cycle: int = Field(default=0, ge=0, le=63)
    """FlexRay: the first cycle in which the frame is due."""
    repetition: Repetition = 1
    """FlexRay: it is due again after this many cycles."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.base_cycle >= self.repetition:
            raise ValueError("base_cycle must be less than repetition")
        if self.message and self.id is not None:
            raise ValueError("give id or message, not both")
        return self


class RouteOrigin(End, title="Origin"):
    mask: CanId | None = None
    """The bits of `id` that must match. Default: all. `mask = 0` takes every message."""
    source: NodeAddress | None = None
    """Only from this address: a MOST node's, or the low byte of a 29-bit ID."""
    destination: NodeAddress | None = None
    """Only to this address: a MOST node's, or the destination in a J1939 ID."""
    channel: Literal["A", "B"] | None = None
    """FlexRay: only from this channel. Default: either."""
    operation: Operation | Literal["any"] = 0xC
    """MOST: only this OPType, or `"any"`. Default: Status."""
    form: Literal["standard", "packet"] = "standard"
    """MOST: `packet` takes data packets, which have no `id`, in place of control messages."""

    @model_validator(mode="after")
    def _names_its_messages(self) -> Self:
        if self.mask and self.id is None and not self.message:
            raise ValueError("a mask needs an id")
        keys = {"id", "message", "mask", "source", "destination"}
        if not keys & self.model_fields_set and self.form != "packet":
            raise ValueError("give an id, a message or an address, or mask = 0 for every message")
        return self


class Target(End):
    mask: CanId | None = None
    """The bits that `id` replaces. Default: those that the origin's mask fixes, else all."""
    source: NodeAddress | None = None
    """The sender's address, on MOST or in a 29-bit ID. Default on MOST: the gateway's own."""
    destination: NodeAddress | None = None
    """The receiver's address, on MOST or in a J1939 ID. Default on MOST: all nodes."""
    keep_addresses: bool = False
    """Use the message's own addresses. CAN address 0xNN is MOST node 0x01NN."""
    fd: bool | None = None
    """CAN: send CAN FD frames, or classic ones. Default: FD only for what arrived as FD."""
    channel: Literal["A", "B", "AB"] = "A"
    """FlexRay: the channel, or both."""
    operation: Operation | None = None
    """MOST: the OPType. Default: the message's own, else Status."""
    form: Literal["standard", "checked", "telegrams", "packet"] = "standard"
    """`checked`: whole FlexRay frames with their CRCs. `telegrams` or `packet`: MOST's units."""


class SignalMove(Section):
    origin: Name = Field(alias="from")
    """A signal of the origin's message."""
    target: Name = Field(alias="to")
    """A signal of the target's message. Each DBC's scale and offset are applied."""
    factor: float = 1.0
    """Multiplies the value, for a change of unit."""
    offset: float = 0.0
    """Is then added."""


class Route(Section):
    name: Name | None = None
    """Its name in `stats`. Default: its number and its buses, as in `1: body to chassis`."""
    origin: RouteOrigin = Field(alias="from")
    """Which messages it takes."""
    target: Target = Field(alias="to")
    """Where they go. Without an `id` or a `message`, each keeps its ID."""
    signals: tuple[SignalMove, ...] = ()
    """Move these signals into the target's layout, in place of the whole payload."""
    max_age_s: float = Field(default=5.0, gt=0)
    """Where several routes fill one message, it is not sent once this route's values are older."""
    offset: int = Field(default=0, ge=0, le=1523)
    """Leave out this many bytes at the start of the payload."""
    length: int | None = Field(default=None, ge=0, le=1524)
    """Take only this many bytes, as from a padded FlexRay slot. Default: the rest."""
    priority: int | None = Field(default=None, ge=0, le=7)
    """0 is sent first. Default: the top three bits of the CAN ID, else 4."""
    deadline_ms: float = Field(default=DEADLINE_MS, gt=0, le=60_000)
    """What the target bus has not taken by then is dropped."""
    max_rate: float | None = Field(default=None, gt=0)
    """The most messages a second, of all its IDs together. The rest are dropped."""
    burst: int = Field(default=1, ge=1, le=1_000_000)
    """How many messages may pass at once under `max_rate`."""
    plausible_only: bool = False
    """Forward only frames whose sensors pass the rebound check. An emergency may not."""

    @model_validator(mode="after")
    def _signals_have_messages(self) -> Self:
        if self.signals and not (self.origin.message and self.target.message):
            raise ValueError('signals need a message in both "from" and "to"')
        if self.signals and (self.offset or self.length is not None):
            raise ValueError("signals take no offset or length; the DBCs give the layout")
        return self
