"""What a broker says in its CONNACK that it cannot do (MQTT 5.0, section 3.2.2.3)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self


class Packet(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False

    @property
    def size(self) -> int:
        """The bytes of its PUBLISH packet in MQTT 5, with no properties."""
        remaining = 2 + len(self.topic.encode()) + (2 if self.qos else 0) + 1 + len(self.payload)
        return 1 + (remaining.bit_length() + 6) // 7 + remaining


@dataclass(frozen=True)
class BrokerLimits:
    """The defaults hold where the CONNACK is silent, as it always is in MQTT 3.1.1."""

    retain_available: bool = True
    maximum_qos: int = 2
    maximum_packet_size: int | None = None
    receive_maximum: int = 65_535
    wildcards_available: bool = True

    @classmethod
    def from_connack(cls, properties: object) -> Self:
        return cls(
            bool(getattr(properties, "RetainAvailable", cls.retain_available)),
            getattr(properties, "MaximumQoS", cls.maximum_qos),
            getattr(properties, "MaximumPacketSize", cls.maximum_packet_size),
            getattr(properties, "ReceiveMaximum", cls.receive_maximum),
            bool(getattr(properties, "WildcardSubscriptionAvailable", cls.wildcards_available)),
        )

    def applied_to(self, packet: Packet) -> Packet:
        return packet._replace(
            qos=min(packet.qos, self.maximum_qos), retain=packet.retain and self.retain_available
        )

    def oversize(self, packet: Packet) -> str | None:
        """Why the packet is too large for the broker, if it is."""
        size, limit = self.applied_to(packet).size, self.maximum_packet_size
        if limit and size > limit:
            return f"packet too large: {size} bytes, and the broker takes {limit}"
        return None

    def warnings(self) -> Iterator[str]:
        if not self.retain_available:
            yield (
                "the broker retains nothing, so a new subscriber sees a state only when it is next"
                " sent; allow retained messages (retain_available in Mosquitto)"
            )
        if not self.maximum_qos:
            yield (
                "the broker allows only QoS 0, so a subscriber that is away misses events;"
                " allow QoS 1 (max_qos in Mosquitto)"
            )
