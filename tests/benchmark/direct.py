"""The batch route with no saver in between, to fill threads quickly and to time the gateway alone."""

import http.client
import itertools
import statistics
import time

import ormsgpack

from harness import HOST

FILL_BATCH = 500
# The gateway closes a connection that is idle for 30 s.
IDLE_SECONDS = 20


def blob(value):
    return ["msgpack", ormsgpack.packb(value)]


def checkpoint_id(step):
    return f"{step:08}"


def put(thread, step, values, *, metadata=None, **fields):
    """The put of a thread's checkpoint number `step`. Every channel changes; None is one with no value."""
    return {
        "put": {
            "thread": thread,
            "id": checkpoint_id(step),
            "parent": checkpoint_id(step - 1) if step else None,
            "v": 4,
            "ts": "2026-01-01T00:00:00+00:00",
            "body": blob({"versions_seen": {}}),
            "metadata": blob({"source": "loop", "step": step, "parents": {}, **(metadata or {})}),
            "versions": dict.fromkeys(values, step + 1),
            "values": {channel: None if value is None else blob(value) for channel, value in values.items()},
            **fields,
        }
    }


def put_writes(thread, step, channel, value):
    return {
        "put_writes": {"thread": thread, "id": checkpoint_id(step), "task": "task", "writes": [[channel, blob(value)]]}
    }


def fill(gateway, namespace, operations):
    operations = iter(operations)
    while batch := list(itertools.islice(operations, FILL_BATCH)):
        gateway.perform(namespace, batch)


class Caller:
    """One bare HTTP connection. `seconds` adds up the time from each request to the end of its answer."""

    def __init__(self, gateway, namespace):
        self._connection = http.client.HTTPConnection(HOST, gateway.port, timeout=600)
        self._root = f"/v1/namespaces/{namespace}"
        self._last_used = -IDLE_SECONDS
        self.seconds = 0

    def request(self, method, path, body=None, content_type="application/json"):
        if time.perf_counter() - self._last_used > IDLE_SECONDS:
            self._connection.close()
            self._connection.connect()
        started = time.perf_counter()
        self._connection.request(method, self._root + path, body, {"Content-Type": content_type})
        response = self._connection.getresponse()
        content = response.read()
        self._last_used = time.perf_counter()
        self.seconds += self._last_used - started
        assert response.status < 300, content[:1000]
        return content

    def call(self, operation):
        frame = self.request("POST", "/batch", ormsgpack.packb([operation]), "application/msgpack")
        [[_, answer, failure]] = ormsgpack.unpackb(frame[4:])
        assert not failure, failure
        return answer

    def timed(self, action, *arguments):
        """The gateway's time within `action`, without what the client spends on encoding and checking."""
        before = self.seconds
        action(*arguments)
        return self.seconds - before

    def median(self, action, arguments):
        return statistics.median(self.timed(action, argument) for argument in arguments)

    def close(self):
        self._connection.close()
