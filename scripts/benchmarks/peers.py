"""What vgatewayd is compared with. `peers.py NAME ARGUMENT...` runs one of them."""

import socket
import sys
import time

SO_TIMESTAMPNS = 35


def connect(path: str) -> socket.socket:
    bus = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    bus.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    bus.connect(path)
    return bus


def reader(dbc: str, *paths: str) -> None:
    """What users write today: python-can's SocketCAN receive and cantools, for each frame."""
    import asyncio

    import cantools
    from can.interfaces.socketcan.socketcan import capture_message

    database = cantools.database.load_file(dbc, strict=False)

    def on_readable(bus: socket.socket) -> None:
        message = capture_message(bus)
        try:  # noqa: SIM105 - `suppress` would make the peer slower
            database.decode_message(message.arbitration_id, message.data)
        except (KeyError, cantools.database.DecodeError):
            pass

    loop = asyncio.new_event_loop()
    for bus in map(connect, paths):
        loop.add_reader(bus, on_readable, bus)
    loop.run_forever()


def floor(path: str) -> None:
    """`recvmmsg` every 10 ms, and nothing else."""
    import ctypes

    import numpy as np

    from vgatewayd.buses.batch_socket import BATCH, VECTORS, link_vectors

    vectors = link_vectors(np.zeros(1, VECTORS))
    receive, bus = ctypes.CDLL(None).recvmmsg, connect(path)
    arguments = (
        bus.fileno(),
        ctypes.c_void_p(vectors["headers"].ctypes.data),
        BATCH,
        int(socket.MSG_DONTWAIT),
        None,
    )
    while True:
        receive(*arguments)
        time.sleep(0.01)


def forwarder(can_id: str, source_path: str, target_path: str) -> None:
    """A bare python-can loop that forwards one ID."""
    from can.interfaces.socketcan.socketcan import build_can_frame, capture_message

    source, target, routed = connect(source_path), connect(target_path), int(can_id)
    while True:
        message = capture_message(source)
        if message.arbitration_id == routed:
            target.send(build_can_frame(message))


def starter(dbc: str, path: str) -> None:
    """Imports the libraries, calls one cached kernel, and loads the DBC, if one is given."""
    import aiomqtt  # noqa: F401
    import can  # noqa: F401
    import cantools
    import pydantic  # noqa: F401
    import structlog  # noqa: F401
    import uvloop  # noqa: F401
    from one_kernel import double

    double(1)
    database = dbc and cantools.database.load_file(dbc, strict=False)  # noqa: F841
    connect(path).recv(1)


if __name__ == "__main__":
    sys.modules.update(asammdf=None, scipy=None)  # as in a plain install, and as the daemon does
    globals()[sys.argv[1]](*sys.argv[2:])
