"""Adds round-trip time to a link, in a process of its own so that it takes no turn from the measured client."""

import asyncio
import selectors
import socket
import sys

from harness import HOST, Server


class Relay(Server):
    def __init__(self, server, seconds):
        super().__init__()
        self.server = server
        self.seconds = seconds

    def command(self):
        launch = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve"
        return [sys.executable, "-c", f"{launch}; serve({self.port}, {self.server.port}, {self.seconds})"]

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def route(self, url):
        return url.replace(self.server.address, self.address)


class _End(asyncio.Protocol):
    """Passes what it reads to the other end, each piece `delay` after it arrived, as a long wire does."""

    def __init__(self, delay, other=None):
        self.delay = delay
        self.other = other

    def data_received(self, data):
        self._later(self.other.write, data)

    def connection_lost(self, _error):
        if self.other:
            self._later(self.other.close)

    def _later(self, action, *arguments):
        if self.delay:
            asyncio.get_running_loop().call_later(self.delay, action, *arguments)
        else:
            action(*arguments)


def serve(port, target_port, delay):
    # Unlike epoll, select takes timeouts finer than a millisecond.
    loop = asyncio.SelectorEventLoop(selectors.SelectSelector())

    class Client(_End):
        def connection_made(self, transport):
            transport.pause_reading()
            self.connecting = loop.create_task(self.connect(transport))

        async def connect(self, transport):
            self.other, _ = await loop.create_connection(lambda: _End(0, transport), HOST, target_port)
            transport.resume_reading()

    loop.run_until_complete(loop.create_server(lambda: Client(delay), HOST, port))
    loop.run_forever()
