"""A bus's priority output queue.

Entries lie back to back in `heap`, in the form in which they are sent: `FRAME` rows for CAN, ACF
messages for the others. While they are in priority order and fresh, the heap is the batch to send.
"""

import numpy as np

from vgatewayd.frames import FRAME, Array
from vgatewayd.kernel import as_int, fused_kernel, helper_kernel, lean_kernel
from vgatewayd.protocols.octets import copy
from vgatewayd.protocols.record import ROOM, Cause, Record

PRIORITIES = 8
CAPACITY = 8192
HEAP_BYTES = CAPACITY * FRAME.itemsize

QUEUE = np.dtype(
    [
        ("count", "i8"),
        ("used", "i8"),
        ("tidy_at", "f8"),  # the first deadline, or minus infinity when out of order
        ("deadlines", "f8", (CAPACITY,)),
        ("ends", "i8", (CAPACITY,)),
        ("priorities", "u1", (CAPACITY,)),
        ("heap", "u1", (HEAP_BYTES + ROOM,)),  # an entry is written before it is known to fit
    ]
)


@lean_kernel
def add(buses: Array, bus: int, size: int, priority: int, deadline: float, drops: Array) -> None:
    """`commit` for Python, which hands a kernel an array far faster than a row."""
    commit(buses[bus].queue, size, priority, deadline, drops)


@fused_kernel
def commit(queue: Record, size: int, priority: int, deadline: float, drops: Array) -> None:
    """Make an entry of the bytes that were written after the last one."""
    count = queue.count
    if count == CAPACITY or queue.used + size > HEAP_BYTES:
        drops[Cause.OUTPUT_QUEUE_FULL.value] += 1
        return
    if count == 0 or deadline < queue.tidy_at:
        queue.tidy_at = deadline
    if count and priority < queue.priorities[count - 1]:
        queue.tidy_at = -np.inf
    queue.count += 1
    queue.used += size
    queue.ends[count] = queue.used
    queue.priorities[count] = priority
    queue.deadlines[count] = deadline


@lean_kernel
def remove_sent(buses: Array, bus: int, desks: Array, sent: int) -> None:
    """A backlog keeps half the room, so that urgent frames always find a place."""
    queue = buses[bus].queue
    if sent == queue.count:
        queue.count = queue.used = 0
    else:
        tidy(buses, bus, desks, sent, 2, -np.inf)


@lean_kernel
def tidy(buses: Array, bus: int, desks: Array, sent: int, share: int, now: float) -> None:
    """Remove what was sent or is stale, sort the rest, and keep what fits 1/`share` of the room."""
    queue, spare, drops = buses[bus].queue, desks[0].spare, desks[0].drops[:]
    spare.count = spare.used = 0
    for priority in range(PRIORITIES):
        for index in range(sent, queue.count):
            if queue.priorities[index] != priority:
                continue
            if queue.deadlines[index] < now:
                drops[Cause.OUTPUT_DEADLINE.value] += 1
            elif spare.count * share >= CAPACITY or spare.used * share >= HEAP_BYTES:
                drops[Cause.OUTPUT_QUEUE_FULL.value] += 1
            else:
                _move(queue, index, spare, drops)
    queue.count = queue.used = 0
    for index in range(spare.count):
        _move(spare, index, queue, drops)


@helper_kernel
def _move(source: Record, index: int, target: Record, drops: Array) -> None:
    entry = source.heap[source.ends[index - 1] if index else 0 : source.ends[index]]
    copy(entry, target.heap[target.used : target.used + len(entry)])
    commit(target, len(entry), as_int(source.priorities[index]), source.deadlines[index], drops)
