import select
import socket
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from tests.support.two_gateways import free_udp_ports
from vgatewayd.buses.udp import UdpPort
from vgatewayd.config.bus import Bus
from vgatewayd.core.errors import InputError


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def bound(stack, host="127.0.0.1"):
    other = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    other.bind((host, 0))
    other.settimeout(60)
    return other


def address_of(other):
    return "{}:{}".format(*other.getsockname())


def open_port(stack, drops, peers, number):
    bus = Bus(name="chassis", interface="flexray", channel=f"localhost:{number}", peers=peers)
    return stack.enter_context(closing(UdpPort(bus, drops)))


def test_only_peers_are_heard(stack):
    drops, (number,) = Counter(), free_udp_ports(1)
    stranger, peer, any_port = bound(stack), bound(stack), bound(stack, "127.0.0.2")
    port = open_port(stack, drops, [address_of(peer), "127.0.0.2"], number)
    for index, sender in enumerate([stranger, peer, any_port]):
        sender.sendto(bytes([index]), ("127.0.0.1", number))
    heard = []
    while len(heard) < 2 and select.select([port], [], [], 60)[0]:
        heard += port.read()
    assert heard == [(b"\1", peer.getsockname()), (b"\2", any_port.getsockname())]
    assert drops == {"udp_unknown_peer": 1}


def test_each_peer_gets_each_datagram_up_to_one_that_cannot_go(stack):
    peers = [bound(stack), bound(stack)]
    port = open_port(stack, Counter(), list(map(address_of, peers)), *free_udp_ports(1))
    assert port.send([b"a", b"b", bytes(70_000), b"c"]) == 2
    assert [peer.recv(9) for peer in peers for _ in range(2)] == [b"a", b"b"] * 2


def test_a_busy_port_and_a_peer_of_another_family_are_explained(stack):
    busy = bound(stack)
    with pytest.raises(InputError, match=r'"chassis": cannot listen on .* already in use'):
        open_port(stack, Counter(), [], busy.getsockname()[1])
    with pytest.raises(InputError, match="cannot find its peer"):
        open_port(stack, Counter(), ["[::1]:17220"], *free_udp_ports(1))
