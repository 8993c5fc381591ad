"""Whole threads: summary, search, copy, prune, sync and delete."""

import datetime
import json
import time

from rest.api import Thread, all_pages, assert_problem


def test_the_summary_follows_the_thread(thread):
    assert_problem(thread.get(), 404, "not_found")
    thread.save({"n": 1})
    latest = thread.save({"n": 2}, metadata={"user": "ann"})
    assert thread.post("/sync").status_code == 204
    expected = {"latest_id": latest, "checkpoints": 2, "metadata": {"user": "ann"}, "durability": "durable"}
    assert expected.items() <= thread.get().json().items()
    assert thread.gateway.http.get(f"/v1/namespaces/{thread.namespace}/dead-letters").json() == {"items": []}
    assert thread.namespace in all_pages(thread.gateway, "/v1/namespaces")


def test_search(gateway, namespace):
    def found(**query):
        return [item["thread_id"] for item in all_pages(gateway, f"/v1/namespaces/{namespace}/threads", **query)]

    moments = {}
    for name in "abc":
        time.sleep(0.005)
        moments[name] = datetime.datetime.now(datetime.UTC)
        thread = Thread(gateway, namespace, name)
        checkpoint = thread.save({}, metadata={"name": name})
        if name == "b":
            thread.write(checkpoint, "task", __interrupt__=[{"value": "approve?"}])

    assert found(limit=2) == ["c", "b", "a"]
    assert found(status="interrupted") == ["b"]
    assert found(status="idle") == ["c", "a"]
    assert found(metadata=json.dumps({"name": "a"})) == ["a"]
    since = moments["b"]
    for spelling in (int(since.timestamp() * 1000), since.isoformat(), since.isoformat().replace("+00:00", "Z")):
        assert found(changed_since=spelling) == ["c", "b"]
    for query in ("status=busy", "changed_since=yesterday", "metadata=1", "cursor=x"):
        assert_problem(gateway.http.get(f"/v1/namespaces/{namespace}/threads?{query}"), 400, "invalid_request")


def test_a_copy_has_the_history_and_goes_its_own_way(thread):
    ids = [thread.save({"n": n}) for n in range(3)]
    assert thread.post("/copy", {"target": "twin"}).status_code == 204
    twin = Thread(thread.gateway, thread.namespace, "twin")
    assert [item["id"] for item in twin.history()] == ids[::-1]
    twin.save({"n": "mine"})
    assert thread.latest()["values"] == {"n": 2}
    assert_problem(thread.post("/copy", {"target": "twin"}), 409, "thread_exists")
    assert_problem(thread.post("/copy", {"target": ""}), 400, "invalid_request", "empty")


def test_prune_keeps_the_last_whole(thread):
    thread.save({"kept": "from the first"})
    for n in range(4):
        thread.save({"n": n})
    assert_problem(thread.post("/prune", {"keep_last": 0}), 400, "invalid_request")
    assert thread.post("/prune", {"keep_last": 2}).json() == {"removed": 3}
    assert [item["values"] for item in thread.history()] == [{"kept": "from the first", "n": n} for n in (3, 2)]


def test_delete_leaves_nothing_to_carry_over(thread):
    thread.delete()
    old = thread.save({"old": True})
    thread.delete()
    assert_problem(thread.get(), 404, "not_found")
    assert thread.history() == []
    assert_problem(thread.post("/checkpoints", {"values": {}, "parent_id": old}), 409, "thread_deleted")
    thread.save({"new": True})
    assert thread.latest()["values"] == {"new": True}


def test_by_creation_a_thread_keeps_its_place_when_it_changes(gateway, namespace):
    threads = [Thread(gateway, namespace, name) for name in "abc"]
    for thread in threads:
        thread.save({})
        thread.post("/sync").raise_for_status()
    Thread(gateway, f"{namespace}-other").save({})
    path = f"/v1/namespaces/{namespace}/threads"
    first = gateway.http.get(path, params={"order": "created", "limit": 1}).json()
    threads[0].save({})
    rest = all_pages(gateway, path, order="created", limit=1, cursor=first["next"])
    assert [item["thread_id"] for item in first["items"] + rest] == ["c", "b", "a"]
