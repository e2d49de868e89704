"""The kernel's `can_frame` and `canfd_frame`, to and from our frames."""

import numpy as np

from vgatewayd.core.frames import (
    BIT_RATE_SWITCH,
    ERROR,
    EXTENDED,
    FD,
    FRAME,
    MAX_DATA,
    MAX_EXTENDED_ID,
    MAX_STANDARD_ID,
    REMOTE,
    Array,
    Frames,
)
from vgatewayd.core.kernel import inline_kernel, kernel

CAN_MTU, CANFD_MTU = 16, 72
CAN_EFF_FLAG, CAN_RTR_FLAG, CAN_ERR_FLAG = 0x8000_0000, 0x4000_0000, 0x2000_0000
CANFD_BRS, CANFD_FDF = 0x01, 0x04

# A `can_frame` is the first 16 bytes of this.
KERNEL_FRAME = np.dtype(
    [("id", "u4"), ("length", "u1"), ("flags", "u1"), ("spare", "u2"), ("data", "u1", (MAX_DATA,))],
    align=True,
)


@inline_kernel
def read_kernel_frame(source: np.void, size: int, target: np.void) -> bool:
    """Fill in a frame's ID, flags and data. False if `size` bytes of `source` are not a frame."""
    can_id, length = source["id"], source["length"]
    if not ((size == CAN_MTU and length <= 8) or (size == CANFD_MTU and length <= MAX_DATA)):
        return False
    flags = EXTENDED if can_id & CAN_EFF_FLAG else 0
    flags |= (REMOTE if can_id & CAN_RTR_FLAG else 0) | (ERROR if can_id & CAN_ERR_FLAG else 0)
    if size == CANFD_MTU:
        flags |= FD | (BIT_RATE_SWITCH if source["flags"] & CANFD_BRS else 0)
    target["id"] = can_id & (MAX_EXTENDED_ID if flags & (EXTENDED | ERROR) else MAX_STANDARD_ID)
    target["flags"], target["length"] = flags, length
    for index in range(MAX_DATA):
        target["data"][index] = 0
    for index in range(length):
        target["data"][index] = source["data"][index]
    return True


@inline_kernel
def write_kernel_frame(source: np.void, target: np.void) -> int:
    """Fill in a kernel frame, and give its size."""
    flags = source["flags"]
    can_id = source["id"] | (CAN_EFF_FLAG if flags & EXTENDED else 0)
    can_id |= (CAN_RTR_FLAG if flags & REMOTE else 0) | (CAN_ERR_FLAG if flags & ERROR else 0)
    target["id"], target["length"] = can_id, source["length"]
    target["flags"] = CANFD_FDF | (CANFD_BRS if flags & BIT_RATE_SWITCH else 0) if flags & FD else 0
    for index in range(MAX_DATA):
        target["data"][index] = source["data"][index]
    return CANFD_MTU if flags & FD else CAN_MTU


@kernel
def _read_all(sources: Array, sizes: Array, frames: Frames) -> int:
    count = 0
    for index in range(len(sources)):
        count += read_kernel_frame(sources[index], sizes[index], frames[count])
    return count


@kernel
def _write_all(frames: Frames, targets: Array, sizes: Array) -> None:
    for index in range(len(frames)):
        sizes[index] = write_kernel_frame(frames[index], targets[index])


def to_kernel_bytes(frames: Frames) -> list[bytes]:
    """What to `send` on a CAN socket for each frame."""
    targets, sizes = np.zeros(len(frames), KERNEL_FRAME), np.zeros(len(frames), np.int64)
    _write_all(np.ascontiguousarray(frames), targets, sizes)
    packed = targets.tobytes()
    return [packed[i * CANFD_MTU : i * CANFD_MTU + size] for i, size in enumerate(sizes.tolist())]


def from_kernel_bytes(messages: list[bytes]) -> Frames:
    """The frames among what `recv` gave, with no time or bus."""
    sources = np.array(messages, f"S{CANFD_MTU}").view(KERNEL_FRAME)
    frames = np.zeros(len(messages), FRAME)
    return frames[: _read_all(sources, np.array(list(map(len, messages)), np.int64), frames)]
