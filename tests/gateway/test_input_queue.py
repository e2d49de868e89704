from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vgatewayd.config.bus import Bus
from vgatewayd.core.frames import frame, join
from vgatewayd.gateway.input_queue import InputQueue


def queue_of(capacity, *priority):
    drops = Counter()
    return InputQueue([Bus(name="a", channel="a", priority=priority)], drops, capacity), drops


def frames_of(ids, since=0):
    return join([frame(can_id, b"", time=since + index) for index, can_id in enumerate(ids)])


def test_overload_sheds_what_would_lose_arbitration():
    queue, drops = queue_of(4)
    assert queue.put(frames_of([0x300, 0x200 << 18, 0x200, 0x7FF, 0x1FF << 18])) == {0}
    assert queue.take(9, 9)[0]["id"].tolist() == [0x200 << 18, 0x200, 0x1FF << 18]
    assert drops == {"input_queue": 2}


def test_the_config_can_rank_an_id_higher():
    queue, _ = queue_of(4, {"id": 0x7E8, "rank": 0})
    queue.put(frames_of([4, 3, 0x7E8, 2, 1]))
    assert queue.take(9, 9)[0]["id"].tolist() == [0x7E8, 2, 1]


def test_frames_of_several_reads_come_in_time_order_and_no_further_than_asked():
    queue, _ = queue_of(16)
    queue.put(frames_of([1, 3, 5]))
    queue.put(frames_of([2, 4, 6], since=0.5))
    taken = [queue.take(2, most) for most in (3, 9, 9)]
    assert [(frames["id"].tolist(), reached) for frames, reached in taken] == [
        ([1, 2, 3], 1.5),
        ([4, 5], 2),
        ([], 2),
    ]


@given(st.lists(st.lists(st.integers(0, 5), max_size=30), max_size=6))
def test_every_frame_is_taken_in_order_or_counted(batches):
    (queue, drops), count = queue_of(16), 0
    for ids in batches:
        queue.put(frames_of(ids, since=count))
        count += len(ids)
        assert len(queue) <= 16
    frames, _ = queue.take(count, count)
    assert len(frames) + drops["input_queue"] == count
    assert (np.diff(frames["time"]) > 0).all()
