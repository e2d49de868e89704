"""Publishes a replay. It can wait for the broker, so it needs no spool and skips nothing."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager

from vgatewayd.config.mqtt import Mqtt
from vgatewayd.core.verdicts import Message, topic_root
from vgatewayd.outputs.mqtt.broker_limits import Packet
from vgatewayd.outputs.mqtt.client import connect, encode, offline_status

KEEPALIVE_S = 600  # No ping is sent while the caller computes.


@contextmanager
def publisher(url: str, vehicle: str) -> Iterator[Callable[[Iterable[Message]], None]]:
    """Gives a function that returns once the broker has acknowledged the messages."""
    settings = Mqtt.from_url(url).model_copy(update={"keepalive_s": KEEPALIVE_S})
    root, stack = topic_root(vehicle), AsyncExitStack()
    with asyncio.Runner() as runner:
        connection = connect(settings, vehicle=vehicle, will=offline_status(vehicle))
        client = runner.run(stack.enter_async_context(connection))

        def publish(messages: Iterable[Message]) -> None:
            packets = [
                Packet(f"{root}/{m.topic}", encode(m.payload), 1, m.retain) for m in messages
            ]
            if packets:
                runner.run(client.send(packets))

        try:
            yield publish
            runner.run(client.send([offline_status(vehicle)]))
        except BaseException as error:
            runner.run(stack.__aexit__(type(error), error, error.__traceback__))
            raise
        runner.run(stack.aclose())
