"""`watch`: a live table in a terminal.

Other output gets the table once, and then a line for each change.
"""

import asyncio
import time
from contextlib import suppress

import aiomqtt
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from vgatewayd.config.mqtt import Mqtt
from vgatewayd.core.verdicts import topic_root
from vgatewayd.outputs.mqtt.client import BrokerError, connect
from vgatewayd.outputs.mqtt.output import retry_delays
from vgatewayd.outputs.terminal.fleet import TOPICS, Fleet
from vgatewayd.outputs.terminal.render import plain

REDRAW_S = 0.5
SETTLED_S = 1.0  # With no retained message for this long, all have come.


class Watcher:
    """`login` is the vehicle whose name is the default user name."""

    def __init__(self, broker: Mqtt, vehicle: str | None, login: str | None) -> None:
        self._broker, self._login = broker, login
        self._root = topic_root(vehicle) if vehicle else "vgatewayd/+"
        self._fleet = Fleet()
        self._console = Console()
        self._outage: Text | None = None
        # The time of the last retained message, or of subscribing.
        self._retained_at: float | None = None
        self._news: list[Text] = []

    async def run(self, *, once: bool) -> None:
        showing = asyncio.create_task(self._show(once))
        listening = asyncio.create_task(self._listen())
        try:
            done, _ = await asyncio.wait([showing, listening], return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in (showing, listening):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task

    async def _show(self, once: bool) -> None:
        if self._console.is_terminal and not once:
            with Live(console=self._console, auto_refresh=False) as live:
                while True:
                    await asyncio.sleep(REDRAW_S)
                    self._news.clear()
                    live.update(self._render(), refresh=True)
        while not self._is_settled():  # noqa: ASYNC110
            await asyncio.sleep(REDRAW_S / 2)
        self._console.print(self._render())
        self._news.clear()
        while not once:
            for line in self._news:
                self._console.print(line, soft_wrap=True)
            self._news.clear()
            await asyncio.sleep(REDRAW_S)

    def _is_settled(self) -> bool:
        return self._retained_at is not None and time.monotonic() - self._retained_at > SETTLED_S

    def _render(self) -> RenderableType:
        view = self._fleet.render(time.time())
        return Group(self._outage, view) if self._outage else view

    async def _listen(self) -> None:
        """A broker that was never reached is an error. One that goes away is waited for."""
        delays = retry_delays()
        while True:
            try:
                async with connect(self._broker, vehicle=self._login) as client:
                    await client.subscribe([(f"{self._root}/{topic}", 0) for topic in TOPICS])
                    self._outage, self._retained_at, delays = None, time.monotonic(), retry_delays()
                    async for message in client.messages:
                        self._take(message)
            except BrokerError as error:
                if self._retained_at is None:
                    raise
                if not self._outage:
                    self._outage = plain(f"Out of date. {error}", "reverse")
                    self._news.append(self._outage)
                await asyncio.sleep(next(delays))

    def _take(self, message: aiomqtt.Message) -> None:
        line = self._fleet.take(message.topic.value, message.payload)
        if message.retain:
            self._retained_at = time.monotonic()
        if line:
            self._news.append(line)
