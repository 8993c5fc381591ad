"""Sends the calls of plain threads.

A call that finds a free socket uses it from its own thread, with no hand-over. When all are busy, calls go to a helper
thread whose event loop sends them in shared requests.
"""

import asyncio
import socket
import threading
import weakref
from typing import Any

from . import _wire
from ._batcher import Answer, Batcher
from ._endpoint import Endpoint
from .errors import unexpected

# A lone run has a checkpoint and a task's writes in flight together.
_DIRECT_SOCKETS = 2


class BlockingSender:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._free = [_Socket(endpoint) for _ in range(_DIRECT_SOCKETS)]
        self._helper: _Helper | None = None
        self._starting = threading.Lock()
        weakref.finalize(self, _close_all, tuple(self._free))

    def send(self, operation: bytes) -> Any:
        try:
            direct = self._free.pop()
        except IndexError:
            return (self._helper or self._start_helper()).send(operation)
        try:
            return direct.send(operation)
        finally:
            self._free.append(direct)

    def _start_helper(self) -> "_Helper":
        with self._starting:
            if self._helper is None:
                self._helper = _Helper(self._endpoint)
                # At exit the helper must outlive other handlers, which may still save.
                weakref.finalize(self, self._helper.stop).atexit = False
            return self._helper


def _close_all(sockets: tuple["_Socket", ...]) -> None:
    for each in sockets:
        each.close()


class _Socket:
    """One blocking connection, opened when it is needed."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._head = _wire.request_head(endpoint)
        self._open: tuple[socket.socket, _wire.ResponseReader, memoryview] | None = None

    def send(self, operation: bytes) -> Any:
        try:
            outcomes = self._exchange(_wire.request(self._head, (operation,), len(operation)))
        except BaseException as error:
            # Also after Ctrl-C: the next call must not read this call's response.
            self.close()
            if isinstance(error, OSError):
                raise self._endpoint.unreachable(error) from error
            raise
        if len(outcomes) != 1:
            raise unexpected("HTTP 200 with no outcome for the call")
        _, answer, failure = outcomes[0]
        if failure is not None:
            raise _wire.error_of(failure)
        return answer

    def close(self) -> None:
        if self._open is not None:
            self._open[0].close()
            self._open = None

    def _exchange(self, request: bytes) -> list[_wire.Outcome]:
        stream, reader, buffer = self._open or self._connect()
        try:
            sent = stream.send(request)
            # Unlike `sendall`, this lets a slow upload take longer than the timeout as long as it moves.
            while sent < len(request):
                sent += stream.send(memoryview(request)[sent:])
        except ConnectionError:
            pass  # A gateway that refuses a request hangs up early, and its response says why.
        outcomes: list[_wire.Outcome] = []
        while size := stream.recv_into(buffer):
            outcomes += reader.feed(buffer[:size])
            if reader.complete:
                if not reader.reusable:
                    self.close()
                return outcomes
        if not outcomes:
            raise ConnectionError("the connection was closed")
        self.close()
        return outcomes

    def _connect(self) -> tuple[socket.socket, _wire.ResponseReader, memoryview]:
        endpoint = self._endpoint
        stream = socket.create_connection((endpoint.host, endpoint.port), endpoint.timeout)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if endpoint.tls:
            stream = endpoint.tls.wrap_socket(stream, server_hostname=endpoint.host)
        self._open = stream, _wire.ResponseReader(), memoryview(bytearray(_wire.READ_BYTES))
        return self._open


class _Helper:
    """A thread that runs a `Batcher` for other threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._loop = asyncio.new_event_loop()
        self._batcher = Batcher(endpoint, self._loop)
        threading.Thread(target=self._run, name="checkgate", daemon=True).start()

    def send(self, operation: bytes) -> Any:
        answers: list[Answer] = []
        done = threading.Lock()
        done.acquire()
        self._loop.call_soon_threadsafe(self._submit, operation, answers, done)
        done.acquire()
        return answers[0].result()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._batcher.close)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _submit(self, operation: bytes, answers: list[Answer], done: "threading.Lock") -> None:
        answers.append(self._batcher.submit(operation))
        answers[0].add_done_callback(lambda _: done.release())

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()
