"""A blocking connection that a thread uses by itself, one call at a time."""

import socket
from typing import Any

from . import _wire
from ._endpoint import Endpoint
from ._failures import ended_early


class DirectSocket:
    """Connects when it is first needed."""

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
        if not outcomes:
            raise ended_early()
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
