import random
from collections import Counter

import pytest

from tests.support.routing import FLEXRAY, Bench
from vgatewayd.gateway.link import MAX_STREAMS, NEAR, RESTART_S
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.ieee1722 import Stream


def datagram(stream_id, sequence):
    stream = Stream(stream_id)
    stream.sequence = sequence
    return stream.encode([FlexRayFrame(1)])[0]


@pytest.mark.parametrize("seed", range(3))
def test_sequence_numbers_are_judged_as_a_plain_reference_does(seed):
    rng, gateway, now = random.Random(seed), Bench(), 0.0
    heard, drops = {}, Counter()
    for _ in range(3000):
        key = peer, stream_id = ("127.0.0.1", rng.randrange(2)), rng.choice([1, 2**64 - 1])
        last, heard_at = heard.get(key, (2**32 - 5, -RESTART_S))
        step = rng.choice([1, 1, 1, 0, -1, 3, NEAR, NEAR + 1, -NEAR, 1 - NEAR, -last, -last - 2])
        sequence, now = (last + step) % 2**32, now + rng.choice([0.01] * 20 + [RESTART_S])
        missed = (sequence - last - 1 + 2**31) % 2**32 - 2**31
        if not sequence or now - heard_at >= RESTART_S or not -NEAR <= missed < NEAR:
            missed = 0
        if missed < 0:
            drops["ieee1722_late"] += 1
        else:
            drops["ieee1722_lost"] += missed
            heard[key] = sequence, now
        frames = gateway.receive(FLEXRAY, datagram(stream_id, sequence), peer, now)
        assert (len(frames), gateway.drops) == (missed >= 0, drops)


def test_ever_new_streams_are_all_heard():
    gateway = Bench()
    for stream_id in range(3 * MAX_STREAMS):
        heard = [len(gateway.receive(FLEXRAY, datagram(stream_id, 5), "", 0.0)) for _ in range(2)]
        assert heard == [1, 0]


def test_a_datagram_cut_anywhere_is_counted():
    gateway, whole = Bench(), datagram(1, 0)
    assert not any(len(gateway.receive(FLEXRAY, whole[:n], "", 0.0)) for n in range(len(whole)))
    assert gateway.drops == {"ieee1722_length": len(whole)}
