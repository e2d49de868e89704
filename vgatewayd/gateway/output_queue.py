"""A bus's priority output queue.

Entries lie back to back in `heap`, in the form in which they are sent: `FRAME` rows for CAN, ACF
messages for the others. While they are in priority order and fresh, the heap is the batch to send.
"""

import numpy as np

from vgatewayd.config.route import MAX_ROUTES
from vgatewayd.core.frames import FRAME, Array
from vgatewayd.core.kernel import as_int, fused_kernel, helper_kernel, lean_kernel
from vgatewayd.protocols.octets import copy
from vgatewayd.protocols.record import ROOM, Cause, Record

PRIORITIES = 8
CAPACITY = 8192
HEAP_BYTES = CAPACITY * FRAME.itemsize
NO_ROUTE = 0  # for the gateway's own frames, and for each segment but a message's last

# A blocked bus is retried after this share of the time for which it has been blocked.
BACK_OFF = 0.25
LONGEST_BACK_OFF_S = 0.05

QUEUE = np.dtype(
    [
        ("count", "i8"),
        ("used", "i8"),
        ("tidy_at", "f8"),  # the first deadline, or minus infinity when out of order
        ("blocked_since", "f8"),
        ("retry_at", "f8"),
        ("dropped", "i8", (MAX_ROUTES + 1,)),  # by the route's number
        ("deadlines", "f8", (CAPACITY,)),
        ("ends", "i8", (CAPACITY,)),
        ("routes", "i8", (CAPACITY,)),
        ("priorities", "u1", (CAPACITY,)),
        # The last entry may pass the limit, and the next is written before it is known to fit.
        ("heap", "u1", (HEAP_BYTES + 2 * ROOM,)),
    ]
)


@lean_kernel
def add(buses: Array, bus: int, size: int, priority: int, deadline: float, drops: Array) -> None:
    """`commit` for Python callers, since passing an array to a kernel is far faster than a row."""
    commit(buses[bus].queue, size, priority, deadline, NO_ROUTE, drops)


@fused_kernel
def commit(
    queue: Record, size: int, priority: int, deadline: float, route: int, drops: Array
) -> None:
    """Make an entry of the bytes that were written after the last one."""
    if queue.count == 0:
        queue.blocked_since, queue.retry_at = np.inf, -np.inf
    if queue.count == CAPACITY or queue.used >= HEAP_BYTES:
        count_drop(queue, route, Cause.OUTPUT_QUEUE_FULL, drops)
    else:
        _append(queue, size, priority, deadline, route)


@fused_kernel
def count_drop(queue: Record, route: int, cause: Cause, drops: Array) -> None:
    drops[cause.value] += 1
    queue.dropped[route] += 1


@lean_kernel
def remove_sent(buses: Array, bus: int, desks: Array, sent: int, now: float) -> None:
    """Remove the sent entries.

    The rest may fill only half the queue, so urgent frames still fit.
    """
    queue = buses[bus].queue
    if sent == queue.count:
        queue.count = queue.used = 0
        return
    queue.blocked_since = now if sent else min(queue.blocked_since, now)
    queue.retry_at = now + min((now - queue.blocked_since) * BACK_OFF, LONGEST_BACK_OFF_S)
    if sent or queue.count * 2 > CAPACITY or queue.used * 2 > HEAP_BYTES:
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
                count_drop(queue, queue.routes[index], Cause.OUTPUT_DEADLINE, drops)
            elif spare.count * share >= CAPACITY or spare.used * share >= HEAP_BYTES:
                count_drop(queue, queue.routes[index], Cause.OUTPUT_QUEUE_FULL, drops)
            else:
                _move(queue, index, spare)
    queue.count = queue.used = 0
    for index in range(spare.count):
        _move(spare, index, queue)


@helper_kernel
def _move(source: Record, index: int, target: Record) -> None:
    entry = source.heap[source.ends[index - 1] if index else 0 : source.ends[index]]
    copy(entry, target.heap[target.used : target.used + len(entry)])
    priority = as_int(source.priorities[index])
    _append(target, len(entry), priority, source.deadlines[index], source.routes[index])


@fused_kernel
def _append(queue: Record, size: int, priority: int, deadline: float, route: int) -> None:
    count = queue.count
    if count == 0 or deadline < queue.tidy_at:
        queue.tidy_at = deadline
    if count and priority < queue.priorities[count - 1]:
        queue.tidy_at = -np.inf
    queue.count += 1
    queue.used += size
    queue.ends[count] = queue.used
    queue.priorities[count] = priority
    queue.deadlines[count] = deadline
    queue.routes[count] = route
