"""Many kernel frames in one system call, with `recvmmsg` and `sendmmsg`."""

import errno
import os
import socket
import time
from collections import Counter

import numpy as np

from vgatewayd.buses.kernel_frames import (
    CANFD_MTU,
    KERNEL_FRAME,
    read_kernel_frame,
    write_kernel_frame,
)
from vgatewayd.buses.libc import last_error, recvmmsg, sendmmsg
from vgatewayd.core.frames import FRAME, NO_FRAMES, OWN, Array, Frames
from vgatewayd.core.kernel import as_int, helper_kernel, lean_kernel
from vgatewayd.protocols.record import FrameError, Record, integers

BATCH = 512
INBOX_FRAMES = 8 * BATCH  # half a second of a full bus
SO_TIMESTAMPNS, SO_RXQ_OVFL = 35, 40
MSG_CONFIRM, MSG_TRUNC = int(socket.MSG_CONFIRM), int(socket.MSG_TRUNC)
DONT_WAIT = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
_TRY_AGAIN = (errno.EAGAIN, errno.EINTR, errno.ENOBUFS)
_CLOSED = "The other side has closed the socket"

# struct mmsghdr, on a 64-bit Linux.
HEADER = np.dtype(
    {
        "names": ["vector", "vectors", "control", "control_size", "flags", "size"],
        "formats": ["u8", "u8", "u8", "u8", "i4", "u4"],
        "offsets": [16, 24, 32, 40, 48, 56],
        "itemsize": 64,
    }
)
# What a header points to. The kernel writes the time stamp first, and the socket's running total
# of drops after it, once there are any.
SLOT = np.dtype(
    [
        ("address", "u8"),  # struct iovec
        ("size", "u8"),
        ("stamp_header", "u8", (2,)),
        ("seconds", "i8"),
        ("nanoseconds", "i8"),
        ("drops_header", "u8", (2,)),
        ("drops", "u4"),
        ("frame", KERNEL_FRAME),
    ],
    align=True,
)
_STAMP_SIZE, _CONTROL_SIZE = 32, 52

VECTORS = np.dtype([("headers", HEADER, (BATCH,)), ("slots", SLOT, (BATCH,))])

# What has been read from a socket, and not yet taken.
INBOX = np.dtype(
    [
        *integers("count", "drained", "malformed"),
        *integers("dropped"),  # the socket's running total
        *integers("error"),  # the errno with which the socket was lost
        *integers("descriptor", "bus"),
        ("earliest", "f8"),  # No later frame can have an earlier time.
        ("vectors", VECTORS),
        ("frames", FRAME, (INBOX_FRAMES,)),
    ]
)


def link_vectors(vectors: Array, control_size: int = 0) -> Array:
    """Point each header at its slot. `vectors` is an array of one, and must stay where it is."""
    headers, slots = vectors["headers"][0], vectors["slots"][0]
    addresses = slots.ctypes.data + SLOT.itemsize * np.arange(BATCH)
    offsets = {name: field[1] for name, field in (SLOT.fields or {}).items()}
    slots["address"], slots["size"] = addresses + offsets["frame"], CANFD_MTU
    headers["vector"], headers["vectors"] = addresses, 1
    headers["control"], headers["control_size"] = addresses + offsets["stamp_header"], control_size
    return vectors


class BatchSocket:
    """A socket whose messages are kernel frames. Once it is lost, reads and sends are OSErrors."""

    listen_only = False

    def __init__(self, connected: socket.socket, bus: int, drops: Counter[str]) -> None:
        connected.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        connected.setsockopt(socket.SOL_SOCKET, SO_RXQ_OVFL, 1)
        self.socket, self._descriptor = connected, connected.fileno()
        self.drained = True  # whether the last read took all that there was
        self.inbox = np.zeros(1, INBOX)
        self.inbox["descriptor"], self.inbox["bus"] = self._descriptor, bus
        link_vectors(self.inbox["vectors"], _CONTROL_SIZE)
        self._outgoing = link_vectors(np.zeros(1, VECTORS))
        self._frames = self.inbox["frames"][0]
        self._state = self.inbox.view(np.int64)[:5].data  # far quicker to read than the fields
        self._drops, self._dropped = drops, 0

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        self.socket.close()

    def read(self, now: float) -> Frames:
        """What has arrived, with monotonic times. The next call overwrites it."""
        if error := fill_inbox(self.inbox, time.monotonic() - time.time(), now):
            raise OSError(error, _CLOSED if error == errno.ECONNRESET else os.strerror(error))
        return self.take()

    def take(self) -> Frames:
        """Empty the inbox. Whatever fills it next overwrites these frames."""
        count, drained, malformed, dropped, _ = state = self._state
        state[0] = state[2] = 0
        self.drained = bool(drained)
        if malformed:
            self._drops["malformed_frame"] += malformed
        if dropped != self._dropped:
            self._drops["socket"] += (dropped - self._dropped) % 2**32
            self._dropped = dropped
        return self._frames[:count] if count else NO_FRAMES

    def send(self, frames: Frames) -> int:
        """How many of the frames went out. A FrameError if the first never can."""
        sent = -errno.EACCES
        if not self.listen_only:
            sent = send_frames(self._descriptor, frames, self._outgoing)
        if sent >= 0:
            return sent
        if -sent == errno.EINVAL:  # such as CAN FD on a classic bus
            raise FrameError("refused_frame")
        if -sent not in _TRY_AGAIN:
            raise OSError(-sent, os.strerror(-sent))
        return 0


@lean_kernel
def fill_inbox(inboxes: Array, to_monotonic: float, now: float) -> int:
    """Add what has arrived and fits. Gives the errno if the socket is lost, then and ever after."""
    inbox = inboxes[0]
    room = min(BATCH, INBOX_FRAMES - inbox.count)
    if inbox.error or not room:
        return inbox.error
    received = recvmmsg(inbox.descriptor, inbox.vectors.headers[:].ctypes.data, room, DONT_WAIT, 0)
    if received < 0 and last_error() not in _TRY_AGAIN:
        inbox.error = last_error()
    elif received > 0 and not _unpack(inbox, received, to_monotonic, now):
        inbox.error = errno.ECONNRESET
    inbox.drained = received < room
    if inbox.drained:
        inbox.earliest = now
    return inbox.error


@helper_kernel
def _unpack(inbox: Record, received: int, to_monotonic: float, now: float) -> bool:
    """Returns False if the connection has ended, which reads as messages with no time stamp.

    The kernel stamps by the wall clock. A frame must have come between the last read and this one,
    so keeping it there makes a step of that clock harmless.
    """
    is_open = False
    for index in range(received):
        header, slot = inbox.vectors.headers[index], inbox.vectors.slots[index]
        control_size, header.control_size = header.control_size, _CONTROL_SIZE
        if control_size < _STAMP_SIZE and header["size"] == 0:
            continue
        is_open, frame = True, inbox.frames[inbox.count]
        if control_size > _STAMP_SIZE:
            inbox.dropped = slot.drops
        size = 0 if header["flags"] & MSG_TRUNC else as_int(header["size"])
        if read_kernel_frame(slot.frame, size, frame):
            stamp = slot.seconds + slot.nanoseconds * 1e-9 + to_monotonic
            frame.time = inbox.earliest = min(max(stamp, inbox.earliest), now)
            frame.bus = inbox.bus
            frame["flags"] |= OWN if header["flags"] & MSG_CONFIRM else 0
            inbox.count += 1
        else:
            inbox.malformed += 1
    return is_open


@lean_kernel
def send_frames(descriptor: int, frames: Frames, outgoing: Array) -> int:
    """How many went out, or minus the errno if none did."""
    vectors, count = outgoing[0], min(len(frames), BATCH)
    for index in range(count):
        slot = vectors.slots[index]
        slot["size"] = write_kernel_frame(frames[index], slot.frame)
    sent = sendmmsg(descriptor, vectors.headers[:].ctypes.data, count, DONT_WAIT)
    return sent if sent >= 0 else -last_error()


def compile_kernels() -> None:
    """Compile now, so that the first frame does not wait for the compiler."""
    lost = np.zeros(1, INBOX)
    lost["error"] = errno.EBADF
    fill_inbox(lost, 0.0, 0.0)
    send_frames(-1, NO_FRAMES, np.zeros(1, VECTORS))
