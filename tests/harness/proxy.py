"""A TCP link that a test can cut and freeze."""

import asyncio
import contextlib
import threading

from .process import HOST, free_port


class Proxy:
    """Forwards to a server of the harness. Each method has taken effect when it returns."""

    def __init__(self, server):
        self.server = server
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self._flowing = asyncio.Event()
        self._listener = None
        self._links = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def route(self, url):
        """A URL of the server, rewritten to pass through this proxy."""
        return url.replace(self.server.address, self.address)

    def cut(self):
        """Drops every connection and refuses new ones."""
        self._run(self._cut())

    def freeze(self):
        """Keeps connections open, but holds back every byte until `restore`."""
        self._run(self._freeze())

    def restore(self):
        self._run(self._restore())

    def __enter__(self):
        self._thread.start()
        self.restore()
        return self

    def __exit__(self, *_):
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def _freeze(self):
        self._flowing.clear()

    async def _restore(self):
        self._flowing.set()
        self._listener = self._listener or await asyncio.start_server(self._accept, HOST, self.port)

    def _accept(self, reader, writer):
        if not self._listener:
            writer.transport.abort()
            return
        link = asyncio.create_task(self._link(reader, writer))
        self._links.add(link)
        link.add_done_callback(self._links.discard)
        link.add_done_callback(lambda _: writer.close())

    async def _link(self, client_reader, client_writer):
        with contextlib.suppress(OSError):
            server_reader, server_writer = await asyncio.open_connection(HOST, self.server.port)
            await asyncio.gather(self._pump(client_reader, server_writer), self._pump(server_reader, client_writer))

    async def _pump(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while True:
                data = await reader.read(1 << 18)
                await self._flowing.wait()
                if not data:
                    return
                writer.write(data)
                await writer.drain()
