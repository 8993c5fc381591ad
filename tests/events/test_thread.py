"""What the stream of one thread says."""

import asyncio
import contextlib
import random

import pytest

import support_chat
from checkgate import CheckgateSaver
from events.stream import Mirror, follow
from rest.api import Thread, assert_problem, metric, put


@pytest.fixture
def thread(gateway, namespace):
    return Thread(gateway, namespace)


def test_a_snapshot_and_then_each_change(thread):
    with follow(thread) as stream:
        assert stream.response.headers["x-accel-buffering"] == "no"
        assert "no-transform" in stream.response.headers["cache-control"]
        snapshot = stream.expect("snapshot").data
        assert (snapshot["id"], snapshot["values"]) == (None, {})

        first = thread.save({"n": 1}, metadata={"by": "test"})
        event = stream.expect("checkpoint").data
        assert {"id": first, "base_id": None, "latest": True, "metadata": {"by": "test"}}.items() <= event.items()
        thread.write(first, "task", result=2)
        assert stream.expect("writes").data["writes"][0]["value"] == 2
        thread.save({"n": 2})
        assert stream.expect("checkpoint").data["base_id"] == first
        thread.post("/prune", {"keep_last": 1})
        assert stream.expect("pruned").data == {"removed": 1}
        thread.delete()
        stream.expect("deleted")
        thread.save({"again": True})
        assert stream.expect("checkpoint").data["base_id"] is None


def test_the_snapshot_is_what_get_gives(thread):
    with follow(thread):
        for n in range(5):
            thread.write(thread.save({"n": n}), "task", result=n)
            thread.post("/sync")
            with follow(thread) as stream:
                assert stream.expect("snapshot").data == thread.latest()


def test_a_cursor_resumes_just_after_its_event(thread):
    with follow(thread) as stream:
        start = stream.expect("snapshot").id
        ids = [thread.save({"n": n}) for n in range(4)]
        events = [stream.expect("checkpoint") for _ in ids]
    for options in ({"cursor": events[1].id}, {"after": events[1].id}, {"cursor": events[1].id, "after": start}):
        with follow(thread, **options) as stream:
            assert [stream.expect("checkpoint") for _ in range(2)] == events[2:]


def test_a_malformed_cursor_is_refused(thread):
    assert_problem(thread.get("/events", after="not a cursor"), 400, "invalid_request")


def test_a_cursor_whose_history_was_pruned_gets_a_reset(thread):
    thread.save({"n": 0})
    with follow(thread) as stream:
        cursor = stream.expect("snapshot").id
    for n in range(1, 5):
        thread.save({"n": n})
    thread.post("/prune", {"keep_last": 1})
    with follow(thread, cursor=cursor) as stream:
        stream.expect("reset")
        assert stream.expect("snapshot").data["values"] == {"n": 4}


def test_a_deleted_thread_is_not_replayed(thread):
    with follow(thread) as stream:
        cursor = stream.expect("snapshot").id
    thread.save({"private": "erase me"})
    thread.delete()
    last = thread.save({"n": 1})
    with follow(thread, cursor=cursor) as stream:
        events = Mirror().read_until(stream, last)
    assert events[0].name in ("deleted", "reset")
    assert "erase me" not in repr(events)


def test_one_new_message_costs_one_message(thread):
    messages = [{"id": n, "text": f"message number {n} " * 10} for n in range(401)]
    thread.save({"messages": messages[:400]})
    with follow(thread) as stream:
        stream.expect("snapshot")
        thread.save({"messages": messages})
        event = stream.expect("checkpoint")
    assert [step["value"] for step in event.data["patch"]] == [messages[400]]
    assert event.size < 800


def test_patches_rebuild_every_state(thread):
    states = [
        {"list": [1, 2, 3], "map": {"a/b": 1, "~": {"deep": [1]}}, "text": "line\r\n\ndata: forged\u2028"},
        {"list": [2, 3, 4], "map": {"a/b": 2, "~": {"deep": []}}, "a/~b": None},
        {"list": [2, "x", 3, 4], "map": [], "text": 1},
        {"list": []},
    ]
    with follow(thread) as stream:
        mirror = Mirror()
        mirror.take(stream.expect("snapshot"))
        ids = [thread.save(state) for state in states]
        thread.save({"forked": True}, parent_id=ids[0])
        pretty = b'{"values": {"list": [\r\n1,\n2\n]},\n"remove": ["map"], "metadata": {\n"a":\n1}}'
        mirror.read_until(stream, thread.post("/checkpoints", content=pretty).json()["id"])
    assert [mirror.values[id] for id in mirror.ids] == [item["values"] for item in thread.history()][::-1]


def test_a_stream_follows_one_graph_or_all(thread):
    with follow(thread) as root, follow(thread, checkpoint_ns="child:1") as child:
        with follow(thread, checkpoint_ns="*") as everything:
            for stream in (root, child, everything):
                stream.expect("snapshot")
            ids = [thread.save({"n": n}, checkpoint_ns=ns) for n, ns in enumerate(["", "child:1", "", "child:1"])]
            events = [everything.expect("checkpoint").data for _ in ids]
        assert [(event["id"], event["base_id"]) for event in events] == list(zip(ids, [None, None, *ids], strict=False))
        assert [root.expect("checkpoint").data["id"] for _ in range(2)] == ids[::2]
        assert [child.expect("checkpoint").data["id"] for _ in range(2)] == ids[1::2]


def test_a_real_run_is_followed_through_its_interrupt(gateway, namespace):
    thread = Thread(gateway, namespace, "user-1")
    graph = support_chat.build_graph(CheckgateSaver(gateway.url, namespace=namespace))
    with follow(thread) as stream:
        asyncio.run(support_chat.converse(graph, 1))
        latest = thread.latest()
        mirror = Mirror()
        events = mirror.read_until(stream, latest["id"])
    assert mirror.values[latest["id"]] == latest["values"]
    assert sorted(mirror.ids) == sorted(item["id"] for item in thread.history())
    [interrupt] = [event for event in events if event.name == "interrupt"]
    assert "Approve this refund?" in repr(interrupt.data["value"])


def test_an_event_is_rendered_once_however_many_listen(thread):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(follow(thread)) for _ in range(100)]
        for stream in streams:
            stream.expect("snapshot")
        before = metric(thread.gateway, "checkgate_event_pages_total")
        for n in range(5):
            checkpoint = thread.save({"n": n})
            assert {stream.expect("checkpoint").data["id"] for stream in streams} == {checkpoint}
        assert metric(thread.gateway, "checkgate_event_pages_total") - before <= 20


def test_a_replay_from_any_event_says_what_was_said_live(thread):
    asked, again = {"__interrupt__": [{"value": "approve?"}]}, {"__interrupt__": [{"value": "sure?"}]}
    with follow(thread) as stream:
        live = [stream.expect("snapshot")]
        first = thread.save({"n": 1})
        live.append(stream.expect("checkpoint"))
        # The second interrupt replaces the first in the state, but not in the history.
        for writes in (asked, again):
            thread.write(first, "task", **writes)
            live += [stream.expect("writes"), stream.expect("interrupt")]
        for fields in ({}, {"parent_id": first}):
            thread.save({"n": len(live)}, **fields)
            live.append(stream.expect("checkpoint"))
    for position, event in enumerate(live[:-1], 1):
        with follow(thread, cursor=event.id) as stream:
            assert [stream.expect(later.name) for later in live[position:]] == live[position:]


def test_a_cursor_of_another_thread_gets_a_reset(thread):
    other = Thread(thread.gateway, thread.namespace, "other")
    other.save({"n": "theirs"})
    thread.save({"n": "mine"})
    with follow(other) as stream:
        cursor = stream.expect("snapshot").id
    with follow(thread, cursor=cursor) as stream:
        cursor = stream.expect("reset").id
    with follow(thread, cursor=cursor) as stream:
        stream.expect("reset")
        assert stream.expect("snapshot").data["values"] == {"n": "mine"}


@pytest.mark.parametrize("value", [["pickle", b"\x80" * 5000], ["msgpack", b"\xc1" * 5000], ["json", b"{" * 5000]])
def test_a_channel_stays_unresolved_while_it_is_carried_over(thread, value):
    operation = put(thread.name, hidden=None)
    operation["put"]["values"]["hidden"] = value
    with follow(thread) as stream:
        stream.expect("snapshot")
        thread.gateway.batch(thread.namespace, [operation])
        thread.save({"n": 1})
        assert [stream.expect("checkpoint").data["unresolved"] for _ in range(2)] == [{"hidden": "opaque"}] * 2


def test_random_edits_patch_to_the_same_state(embedded_gateway, namespace):
    thread, chance = Thread(embedded_gateway, namespace), random.Random(1)

    def fresh(depth):
        kind = chance.randrange(3) if depth < 3 else 0
        if kind == 0:
            return chance.choice([None, 0, "a", "long " * 30, "longer " * 30])
        items = [fresh(depth + 1) for _ in range(chance.randrange(6))]
        return items if kind == 1 else dict(zip(["", "-", "0", "a/b", "~1"], items, strict=False))

    def edited(value, depth):
        if isinstance(value, list):
            kept = [edited(item, depth + 1) for item in value if chance.random() < 0.85]
            place = chance.randint(0, len(kept))
            return kept[:place] + [fresh(depth + 1) for _ in range(chance.randrange(2))] + kept[place:]
        if isinstance(value, dict) and chance.random() < 0.9:
            return {key: edited(item, depth + 1) for key, item in value.items() if chance.random() < 0.95}
        return fresh(depth) if chance.random() < 0.2 else value

    with follow(thread) as stream:
        mirror, state = Mirror(), {"v": []}
        for _ in range(300):
            state = {"v": edited(state["v"], 0)}
            checkpoint = thread.save(state)
            mirror.read_until(stream, checkpoint)
            assert mirror.values[checkpoint] == state
