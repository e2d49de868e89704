"""A FlexRay or MOST bus, as a UDP socket that accepts datagrams only from its peers."""

import socket
from collections import Counter
from collections.abc import Sequence
from typing import Any

from vgatewayd.buses.listeners import Listen, listen_on
from vgatewayd.config.bus import Bus
from vgatewayd.config.link import IEEE_1722_PORT, split_address
from vgatewayd.core.errors import InputError

MAX_DATAGRAM = 4096  # more than IEEE 1722's header can count
MAX_BATCH = 64  # datagrams in one read, so that a flood cannot hold the loop
RECEIVE_BUFFER = 4 * 2**20


def look_up(address: str, default_port: int, family: int = socket.AF_UNSPEC) -> tuple[int, Any]:
    """An address's family and socket address. IPv4 comes first, so that `localhost` is one host."""
    host, port = split_address(address)
    found = socket.getaddrinfo(host, port or default_port, family, socket.SOCK_DGRAM)
    family, *_, socket_address = min(found, key=lambda entry: entry[0])
    return family, socket_address


def listen(address: str, default_port: int, listen_on: Listen = listen_on) -> socket.socket:
    family, local = look_up(address, default_port)
    listener = listen_on(family, socket.SOCK_DGRAM, local)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER)
    return listener


class UdpPort:
    def __init__(self, bus: Bus, drops: Counter[str], listen_on: Listen = listen_on) -> None:
        self._drops = drops
        try:
            self._socket = listen(bus.channel, IEEE_1722_PORT, listen_on)
        except OSError as error:
            raise InputError(
                f'bus "{bus.name}": cannot listen on {bus.channel}: {error.strerror}; '
                f"its channel must be an address of this machine with a free port"
            ) from error
        self._socket.setblocking(False)
        self._peers = []
        self._allowed: set[tuple[str, int | None]] = set()
        for peer in bus.peers:
            try:
                _, address = look_up(peer, IEEE_1722_PORT, self._socket.family)
            except OSError as error:
                self.close()
                raise InputError(
                    f'bus "{bus.name}": cannot find its peer {peer}: {error.strerror}; '
                    f"give an IP address of the same family as its channel"
                ) from error
            self._peers.append(address)
            self._allowed.add((address[0], split_address(peer)[1]))

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> list[tuple[bytes, Any]]:
        """The datagrams that have arrived, each with its sender."""
        datagrams = []
        for _ in range(MAX_BATCH):
            try:
                datagram, sender = self._socket.recvfrom(MAX_DATAGRAM)
            except BlockingIOError:
                break
            if sender[:2] in self._allowed or (sender[0], None) in self._allowed:
                datagrams.append((datagram, sender))
            else:
                self._drops["udp_unknown_peer"] += 1
        return datagrams

    def send(self, datagrams: Sequence[bytes]) -> int:
        """Send each to all peers, up to the first that none takes. Returns how many went."""
        for count, datagram in enumerate(datagrams):
            failures = sum(not self._send_to(datagram, peer) for peer in self._peers)
            if failures == len(self._peers):
                return count
            if failures:
                self._drops["udp_peer_unreachable"] += failures
        return len(datagrams)

    def _send_to(self, datagram: bytes, peer: Any) -> bool:
        try:
            self._socket.sendto(datagram, peer)
        except OSError:
            return False
        return True

    def close(self) -> None:
        self._socket.close()
