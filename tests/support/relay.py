"""A TCP relay on loopback that can go dead without closing, as a mobile link does."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Relay:
    def __init__(self, port):
        self.target = port
        self.connections = 0
        self.dead = set()
        self.writers, self.tasks = [], []

    def cut(self):
        """From now on, what is sent on the present connections vanishes."""
        self.dead |= set(range(self.connections))

    def accept(self, reader, writer):
        self.writers.append(writer)
        self.tasks.append(asyncio.create_task(self.serve(self.connections, reader, writer)))
        self.connections += 1

    async def serve(self, number, near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        self.writers.append(far_writer)

        async def carry(reader, writer):
            with suppress(ConnectionError):
                while data := await reader.read(65536):
                    if number not in self.dead:
                        writer.write(data)
            if number not in self.dead:
                writer.close()

        await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))


@asynccontextmanager
async def relay_to(port):
    relay = Relay(port)
    server = await asyncio.start_server(relay.accept, "127.0.0.1", 0)
    relay.url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield relay
    finally:
        server.close()
        for task in relay.tasks:
            task.cancel()
        for writer in relay.writers:
            writer.close()
