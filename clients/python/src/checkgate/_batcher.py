"""Sends the calls of one event loop in shared requests.

Calls made in one turn of the loop form a batch. A batch has a connection to itself and each call returns as soon as its
own frame arrives, so a slow operation holds up neither its batch nor the next. A cancelled call only leaves a finished
future behind: its response is still read to the end.
"""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import Any, Protocol, cast

from . import _wire
from ._endpoint import Endpoint
from ._failures import ended_early
from .errors import CheckgateError

_CONNECTIONS = 128
# Keeps small calls from waiting behind the upload of a large one.
_BATCH_BYTES = 1024 * 1024


class Answer(Protocol):
    """The part of a future that settles a call."""

    def done(self) -> bool: ...
    def set_result(self, value: Any, /) -> None: ...
    def set_exception(self, error: BaseException, /) -> None: ...


class Batcher:
    def __init__(self, endpoint: Endpoint, loop: asyncio.AbstractEventLoop) -> None:
        self.endpoint = endpoint
        self.loop = loop
        # One buffer serves every connection, since each read is consumed before the next.
        self.buffer = memoryview(bytearray(_wire.READ_BYTES))
        self._head = _wire.request_head(endpoint)
        self._waiting: deque[tuple[bytes, Answer]] = deque()
        self._connections: set[_Connection] = set()
        self._idle: list[_Connection] = []
        self._flush_is_due = False
        self._calls_come_alone = True

    def submit(self, operation: bytes) -> asyncio.Future[Any]:
        answer = self.loop.create_future()
        if self._calls_come_alone and not self._waiting and 0 < len(self._idle) == len(self._connections):
            self._idle.pop().send(_wire.request(self._head, (operation,), len(operation)), [answer])
        else:
            self._waiting.append((operation, answer))
            self._flush_soon()
        return answer

    def send_now(self, calls: Iterable[tuple[bytes, Answer]]) -> None:
        self._waiting.extend(calls)
        self._flush()

    def release(self, connection: "_Connection") -> None:
        self._idle.append(connection)
        if self._waiting:
            self._flush_soon()

    def forget(self, connection: "_Connection") -> None:
        self._connections.discard(connection)
        if connection in self._idle:
            self._idle.remove(connection)
        if self._waiting:
            self._flush_soon()

    def close(self) -> None:
        error = CheckgateError("closed", "the event loop is shutting down")
        _fail(error, [answer for _, answer in self._waiting])
        self._waiting.clear()
        for connection in list(self._connections):
            connection.fail(error)

    def _flush_soon(self) -> None:
        if not self._flush_is_due:
            self._flush_is_due = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_is_due = False
        self._calls_come_alone = len(self._waiting) == 1 and len(self._idle) == len(self._connections)
        while self._waiting and (self._idle or len(self._connections) < _CONNECTIONS):
            request, answers = self._take_batch()
            if not answers:
                continue
            if self._idle:
                self._idle.pop().send(request, answers)
            else:
                self._connections.add(_Connection(self, request, answers))

    def _take_batch(self) -> tuple[bytes, list[Answer]]:
        operations: list[bytes] = []
        answers: list[Answer] = []
        size = 0
        waiting = self._waiting
        for _ in range(min(len(waiting), _wire.BATCH_OPERATIONS)):
            if size and size + len(waiting[0][0]) > _BATCH_BYTES:
                break
            operation, answer = waiting.popleft()
            if not answer.done():
                operations.append(operation)
                answers.append(answer)
                size += len(operation)
        return _wire.request(self._head, operations, size), answers


def _fail(error: CheckgateError, answers: list[Answer]) -> None:
    for answer in answers:
        if not answer.done():
            # A copy each, since raising an error adds to its traceback.
            answer.set_exception(type(error)(error.code, error.detail))


class _Connection(asyncio.BufferedProtocol):
    """Connects, sends its first request, and from then on carries one request at a time."""

    def __init__(self, batcher: Batcher, request: bytes, answers: list[Answer]) -> None:
        self._batcher = batcher
        self._loop = batcher.loop
        self._reader = _wire.ResponseReader()
        self._transport: asyncio.Transport | None = None
        self._answers = answers
        self._unanswered = len(answers)
        self._progress = 0
        self._watchdog: asyncio.TimerHandle | None = None
        self._connecting = self._loop.create_task(self._connect(request))

    def send(self, request: bytes, answers: list[Answer]) -> None:
        assert self._transport is not None
        self._answers = answers
        self._unanswered = len(answers)
        self._transport.write(request)
        self._progress += 1
        if self._watchdog is None:
            self._watch(-1, 0)

    def fail(self, error: CheckgateError) -> None:
        """Closes the connection, and fails the calls that still wait on it."""
        answers, self._answers = self._answers, []
        _fail(error, answers)
        if self._watchdog is not None:
            self._watchdog.cancel()
        if self._transport is not None:
            self._transport.abort()
        self._connecting.cancel()
        self._batcher.forget(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail(self._batcher.endpoint.unreachable(exc or ConnectionError("the connection was closed")))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._batcher.buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._progress += 1
        answers = self._answers
        try:
            outcomes = self._reader.feed(self._batcher.buffer[:nbytes])
        except CheckgateError as error:
            self.fail(error)
            return
        for position, value, failure in outcomes:
            answer = answers[position]
            if answer.done():
                continue
            if failure is None:
                answer.set_result(value)
            else:
                answer.set_exception(_wire.error_of(failure))
        self._unanswered -= len(outcomes)
        if not self._reader.complete:
            return
        if answers and not self._unanswered and self._reader.reusable:
            self._answers = []
            self._batcher.release(self)
        else:
            self.fail(ended_early())

    async def _connect(self, request: bytes) -> None:
        endpoint = self._batcher.endpoint
        try:
            async with asyncio.timeout(endpoint.timeout):
                await self._loop.create_connection(lambda: self, endpoint.host, endpoint.port, ssl=endpoint.tls)
            self.send(request, self._answers)
        except OSError as error:
            self.fail(endpoint.unreachable(error))
        except asyncio.CancelledError as error:
            self.fail(endpoint.unreachable(error))
            raise

    def _watch(self, progress_seen: int, silent_looks: int) -> None:
        """Looks four times per timeout for a request that has stalled, which costs less than a timer for each."""
        assert self._transport is not None
        self._watchdog = None
        if not self._answers:
            return
        endpoint = self._batcher.endpoint
        progress = self._progress - self._transport.get_write_buffer_size()
        silent_looks = silent_looks + 1 if progress == progress_seen else 0
        if silent_looks == 4:
            self.fail(endpoint.unreachable(TimeoutError("timed out")))
        else:
            self._watchdog = self._loop.call_later(endpoint.timeout / 4, self._watch, progress, silent_looks)
