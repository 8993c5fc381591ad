"""Follows a thread's event stream, and resumes it after the last whole event when it breaks."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Generator, Iterator
from typing import Any

import httpx

from ._endpoint import Endpoint, path_segment
from ._failures import from_response, invalid, unexpected
from ._rest import client_options, reaching
from ._retries import Retries
from ._state import ThreadState, Tracker
from .errors import UnavailableError

# Several of the gateway's keep-alive intervals.
_SILENCE_SECONDS = 60.0
# After a stream that the gateway ended itself, as it does at shutdown or while a store is away.
_REOPEN_SECONDS = 0.25


def follow(endpoint: Endpoint, thread: str, checkpoint_ns: str) -> Generator[ThreadState, None, None]:
    stream = _Stream(endpoint, thread, checkpoint_ns)
    with httpx.Client(**client_options(endpoint, _SILENCE_SECONDS)) as http:
        while True:
            try:
                with reaching(endpoint), http.stream(**stream.request()) as response:
                    if response.status_code != 200:
                        raise from_response(response.status_code, response.read())
                    stream.opened(response)
                    for data in response.iter_bytes():
                        yield from stream.feed(data)
                pause = _REOPEN_SECONDS
            except UnavailableError as error:
                pause = stream.pause_after(error)
            time.sleep(pause)


async def afollow(endpoint: Endpoint, thread: str, checkpoint_ns: str) -> AsyncGenerator[ThreadState, None]:
    stream = _Stream(endpoint, thread, checkpoint_ns)
    async with httpx.AsyncClient(**client_options(endpoint, _SILENCE_SECONDS)) as http:
        while True:
            try:
                with reaching(endpoint):
                    async with http.stream(**stream.request()) as response:
                        if response.status_code != 200:
                            raise from_response(response.status_code, await response.aread())
                        stream.opened(response)
                        async for data in response.aiter_bytes():
                            for state in stream.feed(data):
                                yield state
                pause = _REOPEN_SECONDS
            except UnavailableError as error:
                pause = stream.pause_after(error)
            await asyncio.sleep(pause)


class _Stream:
    """Parses events from bytes. httpx's line reader would also split at U+2028, which JSON may hold."""

    def __init__(self, endpoint: Endpoint, thread: str, checkpoint_ns: str) -> None:
        if checkpoint_ns == "*":
            raise invalid("each checkpoint_ns has a state of its own; follow one at a time")
        self._endpoint = endpoint
        self._path = f"/threads/{path_segment(thread)}/events"
        self._query = {"checkpoint_ns": checkpoint_ns}
        self._tracker = Tracker()
        self._retries: Retries | None = None
        self._line = bytearray()
        self._fields: dict[bytes, bytes] = {}

    def request(self) -> dict[str, Any]:
        return {"method": "GET", "url": self._path, "params": self._query}

    def opened(self, response: httpx.Response) -> None:
        kind = response.headers.get("content-type", "")
        if not kind.startswith("text/event-stream"):
            raise unexpected(f"HTTP 200 of type {kind!r}")
        self._retries = None
        self._line.clear()
        self._fields.clear()

    def pause_after(self, error: UnavailableError) -> float:
        self._retries = self._retries or Retries(self._endpoint)
        # Never at once: a proxy may cut every stream just after it opens.
        return self._retries.pause_after(error) or _REOPEN_SECONDS

    def feed(self, data: bytes) -> Iterator[ThreadState]:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = bytes(self._line) + end
            self._line.clear()
            if line:
                name, _, value = line.partition(b":")
                self._fields[name] = value.removeprefix(b" ")
            elif state := self._dispatch():
                yield state
        self._line += rest

    def _dispatch(self) -> ThreadState | None:
        fields, self._fields = self._fields, {}
        if b"id" in fields:
            self._query["after"] = fields[b"id"].decode()
        if b"event" not in fields:
            return None
        return self._tracker.accept(fields[b"event"].decode(), json.loads(fields[b"data"]))
