"""Listening sockets, which a new config can open while the running one still holds its own."""

import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

Listen = Callable[[int, int, Any], socket.socket]  # takes a family, a type and an address


def listen_on(
    family: int, kind: int, address: Any, beside: Sequence[socket.socket] = ()
) -> socket.socket:
    """Only the sockets in `beside` may share the port, now or later."""
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(family, kind))
        if kind == socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        with ExitStack() as sharing:
            for sharer in [listener, *beside] if beside else []:
                sharer.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                sharing.callback(sharer.setsockopt, socket.SOL_SOCKET, socket.SO_REUSEPORT, 0)
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
        on_failure.pop_all()
    return listener


class Listeners:
    """The listening sockets of one config. Closing them leaves an earlier config's open."""

    def __init__(self, earlier: "Listeners | None" = None) -> None:
        self._sockets: list[socket.socket] = []
        self._earlier = list(earlier._sockets) if earlier else []

    def listen(self, family: int, kind: int, address: Any) -> socket.socket:
        """An unchanged address keeps its socket, so a reload loses nothing that arrives."""
        beside = [
            old for old in self._earlier if old.type == kind and old.getsockname()[1] == address[1]
        ]
        if kept := next((old for old in beside if old.getsockname()[0] == address[0]), None):
            self._earlier.remove(kept)
        listener = kept.dup() if kept else listen_on(family, kind, address, beside)
        listener.setblocking(False)  # The mode is shared with the socket that is still in use.
        self._sockets.append(listener)
        return listener

    def close(self) -> None:
        for listener in self._sockets:
            listener.close()
