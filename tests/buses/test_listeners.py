import socket
from contextlib import closing

import pytest

from vgatewayd.buses.listeners import Listeners, listen_on


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_port_is_shared_with_our_own_socket_and_with_no_other(kind):
    with listen_on(socket.AF_INET, kind, ("127.0.0.1", 0)) as old:
        address = old.getsockname()
        with listen_on(socket.AF_INET, kind, address, beside=[old]):
            old.close()
            with pytest.raises(OSError, match="already in use"):
                listen_on(socket.AF_INET, kind, address)


def test_what_has_arrived_on_a_port_that_stays_is_kept():
    with closing(Listeners()) as old, socket.socket(type=socket.SOCK_DGRAM) as peer:
        address = old.listen(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)).getsockname()
        peer.sendto(b"early", address)
        with closing(Listeners(old)) as new:
            listener = new.listen(socket.AF_INET, socket.SOCK_DGRAM, address)
            old.close()
            listener.settimeout(60)
            assert listener.recv(9) == b"early"
