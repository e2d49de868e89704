"""What the event loop shares with the fast path threads: one lock, and where each bus is open."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from vgatewayd.config.root import MAX_BUSES

CLOSED = -1
ROUTING_LOCK = np.dtype([("mutex", "u8", (8,)), ("descriptors", "i8", (MAX_BUSES,))])

_libc = ctypes.CDLL(None)


class RoutingLock:
    """Only the holder of its lock may use the ports, or change the gateway or this table.

    The lock is the C library's, since a kernel cannot take Python's.
    """

    def __init__(self) -> None:
        self.table = np.zeros(1, ROUTING_LOCK)
        self.descriptors = self.table["descriptors"][0]
        self.descriptors[:] = CLOSED
        self._mutex = ctypes.c_void_p(self.table["mutex"].ctypes.data)
        _libc.pthread_mutex_init(self._mutex, None)

    def __enter__(self) -> None:
        _libc.pthread_mutex_lock(self._mutex)

    def __exit__(self, *_: object) -> None:
        self.unlock()

    def unlock(self) -> None:
        _libc.pthread_mutex_unlock(self._mutex)

    @contextmanager
    def released(self) -> Iterator[None]:
        self.unlock()
        try:
            yield
        finally:
            _libc.pthread_mutex_lock(self._mutex)
