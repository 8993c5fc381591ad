"""A lean reader of server-sent events, cheap enough to open 10,000 times."""

import asyncio
import json
from dataclasses import dataclass

from harness import HOST

_LONGEST_EVENT = 2**26


@dataclass
class Event:
    name: str
    id: str
    text: str

    @property
    def data(self):
        return json.loads(self.text)


class Stream:
    @classmethod
    async def open(cls, gateway, namespace, thread, query=""):
        stream = cls()
        stream._reader, stream._writer = await asyncio.open_connection(HOST, gateway.port, limit=_LONGEST_EVENT)
        # The answer to HTTP/1.0 has no chunked encoding to take off.
        path = f"/v1/namespaces/{namespace}/threads/{thread}/events{query}"
        stream._writer.write(f"GET {path} HTTP/1.0\r\nHost: {gateway.address}\r\n\r\n".encode())
        head = await stream._reader.readuntil(b"\r\n\r\n")
        assert head.split()[1] == b"200", head
        return stream

    async def next(self, name):
        """The next event of this name."""
        while True:
            block = (await self._reader.readuntil(b"\n\n")).decode()
            fields = {key: value.strip() for key, _, value in (line.partition(":") for line in block.split("\n"))}
            if fields.get("event") == name:
                return Event(name, fields["id"], fields["data"])

    def close(self):
        self._writer.close()
