"""The batch route as bytes: requests out, frames of outcomes in. No I/O."""

from collections.abc import Sequence
from typing import Any

import httptools
import ormsgpack

from ._endpoint import Endpoint
from ._failures import ended_early, from_failure, from_response, invalid, unexpected
from .errors import CheckgateError, InvalidRequestError

BATCH_OPERATIONS = 1_000
READ_BYTES = 256 * 1024
_OPERATION_BYTES = 128 * 1024 * 1024 - 3
_PROBLEM_BYTES = 64 * 1024

Operation = dict[str, dict[str, Any]]
# The position in the request, the answer, and the failure or None.
Outcome = tuple[int, Any, dict[str, Any] | None]


def pack(operation: Operation) -> bytes:
    try:
        packed = ormsgpack.packb(operation)
    except ormsgpack.MsgpackEncodeError as error:
        raise invalid(f"an id, name or version cannot be sent: {error}") from error
    # The gateway would hang up during the upload, which looks like an outage.
    if len(packed) > _OPERATION_BYTES:
        raise InvalidRequestError("too_large", f"the call holds {len(packed)} bytes; the limit is 128 MiB")
    return packed


def request_head(endpoint: Endpoint) -> bytes:
    """Everything up to the value of Content-Length."""
    headers = {"host": endpoint.authority, "content-type": "application/msgpack", **endpoint.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {endpoint.path}/batch HTTP/1.1\r\n{lines}content-length: ".encode()


def request(head: bytes, operations: Sequence[bytes], size: int) -> bytes:
    """One request for packed operations of `size` bytes in all."""
    return b"".join((head, b"%d\r\n\r\n\xdc" % (size + 3), len(operations).to_bytes(2), *operations))


def error_of(failure: dict[str, Any]) -> CheckgateError:
    return from_failure(failure["code"], failure["detail"], failure["retry"])


class ResponseReader:
    """Reads the responses of one connection, one after another."""

    __slots__ = ("_body", "_is_msgpack", "_parser", "_status", "complete", "reusable")

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._body = bytearray()
        self._status = 0
        self._is_msgpack = False
        self.complete = False
        self.reusable = False

    def feed(self, data: memoryview) -> list[Outcome]:
        """The outcomes that `data` completes. After an error, the connection must be closed."""
        self.complete = False
        body = self._body
        outcomes: list[Outcome] = []
        try:
            self._parser.feed_data(data)
            if self._status != 200 or not self._is_msgpack:
                if self.complete or len(body) > _PROBLEM_BYTES:
                    raise from_response(self._status, body)
                return outcomes
            while len(body) >= (end := 4 + int.from_bytes(body[:4])):
                outcomes += ormsgpack.unpackb(memoryview(body)[4:end])
                del body[:end]
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, ormsgpack.MsgpackDecodeError) as error:
            raise unexpected(str(error)) from error
        if body and self.complete:
            raise ended_early()
        return outcomes

    def on_message_begin(self) -> None:
        self._is_msgpack = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"content-type":
            self._is_msgpack = value.startswith(b"application/msgpack")

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()
        self.reusable = self._parser.should_keep_alive()

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        self.complete = True
