"""Runs batch operations, with retries, from any thread, event loop or forked process."""

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator
from typing import Any

from . import _wire
from ._batcher import Batcher
from ._blocking import BlockingSender
from ._endpoint import Endpoint
from ._retries import aretrying, retrying


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._start_afresh()
        _clients.add(self)

    def call(self, operation: _wire.Operation) -> Any:
        return retrying(self.endpoint, self._blocking.send, _wire.pack(operation))

    async def acall(self, operation: _wire.Operation) -> Any:
        loop = asyncio.get_running_loop()
        batcher, _ = self._batchers.get(loop) or await self._join(loop)
        return await aretrying(self.endpoint, batcher.submit, _wire.pack(operation))

    async def _join(self, loop: asyncio.AbstractEventLoop) -> tuple[Batcher, AsyncGenerator[None, None]]:
        for other in list(self._batchers):
            if other.is_closed():
                self._batchers.pop(other, None)
        batcher = Batcher(self.endpoint, loop)
        closer = _close_with_loop(batcher)
        self._batchers[loop] = batcher, closer
        await anext(closer)
        return batcher, closer

    def _start_afresh(self) -> None:
        self._blocking = BlockingSender(self.endpoint)
        self._batchers: dict[asyncio.AbstractEventLoop, tuple[Batcher, AsyncGenerator[None, None]]] = {}


async def _close_with_loop(batcher: Batcher) -> AsyncGenerator[None, None]:
    """A loop finishes its async generators when it shuts down or they are collected; it has no other such hook."""
    try:
        yield
    finally:
        batcher.close()


def _leave_connections_to_parent() -> None:
    for client in _clients:
        # Collecting them would unregister their sockets from a selector that the parent shares.
        _inherited.append((client._blocking, client._batchers))
        client._start_afresh()


_clients: weakref.WeakSet[Client] = weakref.WeakSet()
_inherited: list[object] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)
