"""A plain client of server-sent events."""

import contextlib
import dataclasses
import http.client
import json
import time
import urllib.parse

import jsonpatch

PATIENCE = 30
# A stream looks again by itself after 10 s, so an event that takes longer than this came without its hint.
PROMPTLY = 8


@dataclasses.dataclass
class Event:
    name: str
    id: str
    data: dict
    size: int


class Stream(contextlib.AbstractContextManager):
    def __init__(self, gateway, path, *, cursor=None, **query):
        self.cursor = cursor
        self.comments = []
        self.retry = None
        self.connection = http.client.HTTPConnection(gateway.address, timeout=PATIENCE)
        headers = {"Last-Event-ID": cursor} if cursor else {}
        self.connection.request("GET", f"{path}/events?{urllib.parse.urlencode(query)}", headers=headers)
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["content-type"] == "text/event-stream"

    def block(self):
        """The fields up to the next blank line, or None at the end of the stream."""
        fields = {}
        while line := self.response.readline().decode():
            if line == "\n":
                self.cursor = fields.get("id", self.cursor)
                self.retry = fields.get("retry", self.retry)
                return fields
            name, _, value = line.removesuffix("\n").partition(": ")
            if name:
                assert name in ("event", "id", "data", "retry"), line
                fields[name] = value
            else:
                self.comments.append(value)
        return None

    def __iter__(self):
        deadline = time.monotonic() + PATIENCE
        while (fields := self.block()) is not None:
            if "data" in fields:
                yield Event(fields["event"], fields["id"], json.loads(fields["data"]), len(fields["data"]))
                deadline = time.monotonic() + PATIENCE
            assert time.monotonic() < deadline, "only keep-alives came"

    def expect(self, name, within=PROMPTLY):
        started = time.monotonic()
        event = next(iter(self))
        assert event.name == name, event
        assert time.monotonic() - started < within
        return event

    def __exit__(self, *_):
        self.connection.close()


def follow(thread, **options):
    return Stream(thread.gateway, thread.path, **options)


class Mirror:
    """Rebuilds the values of each checkpoint from events alone."""

    def __init__(self):
        self.values = {None: {}}
        self.ids = []

    def take(self, event):
        data = event.data
        if event.name == "snapshot":
            self.values[data["id"]] = data["values"]
        elif event.name == "checkpoint":
            self.values[data["id"]] = jsonpatch.apply_patch(self.values[data["base_id"]], data["patch"])
            self.ids.append(data["id"])

    def read_until(self, stream, checkpoint):
        """Returns the events up to that checkpoint's."""
        events = []
        for event in stream:
            self.take(event)
            events.append(event)
            if checkpoint in self.values:
                return events
        raise AssertionError(f"the stream ended before {checkpoint}: {stream.comments}")
