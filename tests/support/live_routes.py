"""A daemon in this process, with routes among socket buses.

Its event loop runs only inside `Rig.run_until`. So the fast path does all else that a test sees.
"""

import asyncio
import socket
import time
from contextlib import ExitStack, contextmanager, suppress

from structlog.testing import capture_logs

from tests.support.traffic import DBC
from vgatewayd.buses.kernel_frames import from_kernel_bytes, to_kernel_bytes
from vgatewayd.config.root import load_config
from vgatewayd.runtime.daemon import Daemon

PATIENCE_S = 180
NAMES = "abc"
BUSES = "".join(
    f'[[bus]]\nname="{name}"\ninterface="socket"\nchannel="{name}.sock"\n'
    + ('dbc=["test.dbc"]\n' if name == "a" else "transmit=true\n")
    for name in NAMES
)


class Wire:
    """The other side of a bus."""

    def __init__(self, connected):
        self.socket = connected
        connected.settimeout(PATIENCE_S)

    def send(self, frames):
        for message in to_kernel_bytes(frames):
            self.socket.send(message)

    def expect(self, count):
        return from_kernel_bytes([self.socket.recv(72) for _ in range(count)])

    def arrived(self):
        messages = []
        self.socket.settimeout(0)
        with suppress(BlockingIOError):
            while message := self.socket.recv(72):
                messages.append(message)
        self.socket.settimeout(PATIENCE_S)
        return from_kernel_bytes(messages)


class Rig:
    def __init__(self, folder, stack, routes, top="", **options):
        self.top, self.stats = top, []
        self._stack, self._config = stack, folder / "gateway.toml"
        self._listeners = {name: self._listen(folder / f"{name}.sock") for name in NAMES}
        (folder / "test.dbc").write_text(DBC)
        self._write(routes)
        self._runner = stack.enter_context(asyncio.Runner())
        self.daemon = Daemon(load_config(self._config), [self], **options)
        self.counts = self.daemon.counts
        self._running = self._runner.get_loop().create_task(self.daemon.run())
        self.a, self.b, self.c = map(self.plug_in, NAMES)

    def take(self, step):
        self.stats += [message.payload for message in step.messages if message.topic == "stats"]

    async def run(self):
        await asyncio.Event().wait()

    def run_until(self, condition):
        async def wait():
            deadline = time.monotonic() + PATIENCE_S
            while not (result := condition()):
                assert not self._running.done(), self._running.result()
                assert time.monotonic() < deadline, "waited in vain"
                await asyncio.sleep(0.005)
            return result

        return self._runner.run(wait())

    def plug_in(self, name):
        def accept():
            with suppress(BlockingIOError):
                return self._listeners[name].accept()[0]

        return Wire(self._stack.enter_context(self.run_until(accept)))

    def reload(self, *routes):
        old = self.daemon.config
        self.request_reload(*routes)
        self.run_until(lambda: self.daemon.config is not old)

    def refusal(self, *tables):
        """Why a reload was refused."""
        old = self.daemon.config

        def causes():
            return [e["cause"] for e in logs if e["event"] == "keeping the old config"]

        with capture_logs() as logs:
            self.request_reload(*tables)
            self.run_until(lambda: self.daemon.config is not old or causes())
        assert self.daemon.config is old
        return causes()[0]

    def stop(self):
        self._running.cancel()
        self._runner.run(asyncio.wait([self._running]))

    def request_reload(self, *tables):
        self._write(tables)
        self.daemon.reload(self._config)

    def _write(self, routes):
        top = f'vehicle="van"\nstate_dir="state"\n{self.top}\n'
        self._config.write_text(f"{top}{BUSES}{''.join(routes)}")

    def _listen(self, path):
        kind = socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK
        listener = self._stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        listener.bind(str(path))
        listener.listen()
        return listener


@contextmanager
def live_routes(folder, *routes, **options):
    with ExitStack() as stack:
        yield Rig(folder, stack, routes, **options)
