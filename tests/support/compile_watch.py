"""Runs a daemon, and prints each call that makes it wait for the compiler once it is ready.

It needs a process of its own, in which no other test has loaded a kernel. It starts with one
config and reloads the others. Then it hears the first seconds of a drive live, and the whole of it
on the drive's own clock.
"""

import asyncio
import pickle
import socket
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np
from numba.core import event

from vgatewayd.config.root import load_config
from vgatewayd.runtime.daemon import Daemon

STEPS_S = 0.125, 0.5, 0.5, 1.5, 0.5, 6.0


class Watch(event.Listener):
    """numba takes its compiler's lock both to compile a kernel and to load one from the cache."""

    is_reloading = True

    def on_start(self, _):
        if threading.current_thread() is threading.main_thread() or not self.is_reloading:
            calls = [call for call in traceback.extract_stack() if "/numba/" not in call.filename]
            print(f"{calls[-2].filename}: {calls[-2].line}")

    def on_end(self, _):
        pass


async def main(folder, capture, first, *later):
    async def until(condition):
        while not condition():
            assert not running.done(), running.result()
            await asyncio.sleep(0.05)

    frames, messages, datagrams = pickle.loads((folder / "traffic").read_bytes())
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(folder / "bus.sock"))
    listener.listen()
    daemon = Daemon(load_config(folder / first), capture=capture and folder / capture)
    running = asyncio.create_task(daemon.run())
    await until(daemon.ready.is_set)
    event.register("numba:compiler_lock", watch := Watch())
    for name in later:
        old = daemon.config
        daemon.reload(folder / name)
        await until(lambda old=old: daemon.config is not old)
    watch.is_reloading = False

    bus = (await asyncio.to_thread(listener.accept))[0]
    await asyncio.to_thread(lambda: [bus.send(message) for message in messages])
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        for datagram, port in datagrams:
            peer.sendto(datagram, ("127.0.0.1", port))
    await until(lambda: daemon.counts.frames.total() >= len(messages) + len(datagrams))

    pipeline = daemon._io_loop.pipeline
    frames["time"] += time.monotonic() - frames["time"][0]
    ends = frames["time"][0] + np.resize(STEPS_S, 1000).cumsum()
    for batch in filter(len, np.split(frames, frames["time"].searchsorted(ends))):
        pipeline.enqueue(batch, batch["time"][-1])
        daemon._hand_out(pipeline.advance(batch["time"][-1]))
    assert daemon.counts.frames.total() > 0.9 * len(frames)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
