"""The stream that says which threads of a namespace changed."""

import pytest

from events.stream import Stream
from harness import Gateway
from rest.api import Thread, assert_problem, put


@pytest.fixture
def listen(gateway, namespace):
    return lambda **options: Stream(gateway, f"/v1/namespaces/{namespace}", **options)


def read_until(stream, name, data=None):
    events = []
    for event in stream:
        events.append(event)
        if event.name == name and data in (None, event.data):
            return events
    raise AssertionError(f"the stream ended: {stream.comments}")


def test_changes_are_named_to_their_own_namespace_only(gateway, namespace, listen):
    thread = Thread(gateway, namespace, "odd\nname")
    with listen() as stream:
        Thread(gateway, f"{namespace}-other", "foreign").save({})
        thread.save({})
        events = read_until(stream, "changed", {"thread_id": thread.name, "deleted": False})
        thread.delete()
        events += read_until(stream, "changed", {"thread_id": thread.name, "deleted": True})
    assert "foreign" not in repr(events)


def cursor_of(stream):
    with stream:
        stream.block()
        return stream.cursor


def test_a_reconnect_names_every_thread_that_changed_meanwhile(gateway, namespace, listen):
    cursor = cursor_of(listen())
    missed = {f"t{n}" for n in range(1100)}
    for names in (sorted(missed)[:1000], sorted(missed)[1000:]):
        gateway.batch(namespace, [put(name) for name in names])
    with listen(cursor=cursor) as stream:
        while missed:
            event = stream.expect("changed", within=30)
            assert event.id == cursor, "a client that is cut off halfway must start over"
            missed.discard(event.data["thread_id"])
        stream.block()
        assert int(stream.cursor) > int(cursor)


def test_a_delete_that_was_missed_is_a_reset(gateway, namespace, listen):
    thread = Thread(gateway, namespace)
    thread.save({})
    cursor = cursor_of(listen())
    thread.delete()
    with listen(after=cursor) as stream:
        stream.expect("reset")


def test_a_malformed_cursor_is_refused(gateway):
    assert_problem(gateway.http.get("/v1/namespaces/app/events?after=soon"), 400, "invalid_request", "cursor")


@pytest.mark.parametrize("with_redis", [True, False])
def test_changes_are_heard_through_another_replica(start, postgres, redis, with_redis):
    stores = {"database": postgres.create_database(), "redis": redis.url if with_redis else None}
    thread, reader = Thread(start(Gateway(**stores)), "app"), start(Gateway(**stores))
    with Stream(reader, "/v1/namespaces/app") as stream:
        thread.save({})
        assert stream.expect("changed").data == {"thread_id": "t", "deleted": False}
        thread.delete()
        # SQL keeps no name of a deleted thread.
        read_until(stream, *(("changed", {"thread_id": "t", "deleted": True}) if with_redis else ("reset",)))
