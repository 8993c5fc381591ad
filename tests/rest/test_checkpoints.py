"""Saving and reading checkpoints as JSON."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rest.api import Thread, assert_problem, put, quote

ODD_NAMES = ["a/b?c#d", "100% +plus", "日本語 🙂", "nul\0and\r\nbreak", '"quoted", *', "%2F", "{tag}", "..."]


def test_channels_carry_over_until_they_are_removed(thread):
    first = thread.save({"jobs": [1, 2], "owner": "ann"}, metadata={"by": "curl"})
    assert thread.latest()["metadata"] == {"by": "curl"}
    saved = thread.post("/checkpoints", {"values": {"jobs": [3]}}).json()
    assert saved["parent_id"] == first
    assert saved["durability"] == ("hot" if thread.gateway.redis else "durable")
    thread.save({})
    assert thread.latest()["values"] == {"jobs": [3], "owner": "ann"}
    thread.save({}, remove=["owner"])
    assert thread.latest()["values"] == {"jobs": [3]}
    assert thread.get(f"/checkpoints/{first}").json()["values"] == {"jobs": [1, 2], "owner": "ann"}


def test_a_named_parent_forks(thread):
    root = thread.save({"a": 1})
    thread.save({"b": 2})
    thread.save({"c": 3}, parent_id=root)
    assert thread.latest()["values"] == {"a": 1, "c": 3}
    assert_problem(thread.post("/checkpoints", {"values": {}, "parent_id": "absent"}), 409, "parent_missing")


def test_numbers_come_back_as_written(thread):
    numbers = "[1.0,1.10,1e400,-0,123456789012345678901234567890]"
    thread.post("/checkpoints", content=f'{{"values":{{"n":{numbers}}},"metadata":{{"m":1.50}}}}').raise_for_status()
    text = thread.get("/checkpoints/latest").text
    assert numbers in text
    assert '"m":1.50' in text


def test_what_is_absent_is_not_found(thread):
    assert_problem(thread.get("/checkpoints/latest"), 404, "not_found")
    thread.save({"a": 1})
    assert_problem(thread.get("/checkpoints/absent"), 404, "not_found")
    assert_problem(thread.get("/checkpoints/latest", checkpoint_ns="child"), 404, "not_found")


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_text_is_an_id(gateway, namespace, name):
    thread = Thread(gateway, namespace, name)
    thread.save({name: name}, id=name, checkpoint_ns=name)
    response = thread.get(f"/checkpoints/{quote(name)}", checkpoint_ns=name)
    checkpoint = response.json()
    assert [checkpoint[key] for key in ("thread_id", "id", "checkpoint_ns")] == [name] * 3
    assert checkpoint["values"] == {name: name}
    options = {"headers": {"If-Match": response.headers["etag"]}, "params": {"checkpoint_ns": name}}
    assert thread.post("/checkpoints", {"values": {}}, **options).json()["parent_id"] == name


def test_names_that_routes_use_are_refused(thread):
    for name in ("latest", "*"):
        assert_problem(thread.post("/checkpoints", {"values": {}, "id": name}), 400, "invalid_request", name)
    writes = {"task_id": "task", "writes": []}
    assert_problem(thread.post("/checkpoints/latest/writes", writes), 400, "invalid_request", "latest")
    assert_problem(thread.post("/checkpoints?checkpoint_ns=*", {"values": {}}), 400, "invalid_request", "*")


@pytest.mark.parametrize("spelling", ['"{}"', "{}", 'W/"{}"', '"other", "{}"'])
def test_if_match_holds_only_for_the_latest(thread, spelling):
    headers = {"If-Match": spelling.format(thread.save({"n": 0}))}
    assert thread.post("/checkpoints", {"values": {"n": 1}}, headers=headers).status_code == 201
    assert_problem(thread.post("/checkpoints", {"values": {"n": 2}}, headers=headers), 412, "precondition_failed")
    assert thread.latest()["values"] == {"n": 1}


def test_if_match_star_needs_a_checkpoint(thread):
    assert_problem(thread.post("/checkpoints", {"values": {}}, headers={"If-Match": "*"}), 412, "precondition_failed")
    thread.save({})
    assert thread.post("/checkpoints", {"values": {}}, headers={"If-Match": "*"}).status_code == 201


def test_of_racing_writers_with_one_tag_one_wins(thread):
    headers = {"If-Match": thread.post("/checkpoints", {"values": {}}).headers["etag"]}
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda n: thread.post("/checkpoints", {"values": {"n": n}}, headers=headers), range(8))
    assert sorted(response.status_code for response in responses) == [201] + [412] * 7


def test_a_retry_with_its_key_gets_the_first_answer(thread):
    headers = {"Idempotency-Key": "once", "If-Match": f'"{thread.save({"n": 0})}"'}
    first = thread.post("/checkpoints", {"values": {"n": 1}}, headers=headers).json()
    thread.save({"n": 2})
    assert thread.post("/checkpoints", {"values": {"n": 1}}, headers=headers).json()["id"] == first["id"]
    assert_problem(thread.post("/checkpoints", {"values": {"n": 9}}, headers=headers), 422, "idempotency_mismatch")
    assert [item["values"]["n"] for item in thread.history()] == [2, 1, 0]


def test_history_is_paged_and_filtered(thread):
    ids = [thread.save({"n": n}, metadata={"even": n % 2 == 0}) for n in range(7)]
    child = thread.save({"inner": True}, checkpoint_ns="child:1")

    def listed(**query):
        return [item["id"] for item in thread.history(**query)]

    assert len(thread.get("/checkpoints", limit=3).json()["items"]) == 3
    assert listed(limit=3) == ids[::-1]
    assert listed(before=ids[2]) == [ids[1], ids[0]]
    assert listed(filter=json.dumps({"even": False}), limit=2) == [ids[5], ids[3], ids[1]]
    assert listed(checkpoint_ns="child:1") == [child]
    assert sorted(listed(checkpoint_ns="*", limit=2)) == sorted([*ids, child])
    assert [item["values"] for item in thread.history(values="false")] == [{}] * 7


@pytest.mark.parametrize("query", ["limit=-1", "limit=ten", "filter=%7B", "filter=[]", "cursor=x", "before=%FF"])
def test_a_bad_query_is_refused(thread, query):
    thread.save({})
    assert_problem(thread.gateway.http.get(f"{thread.path}/checkpoints?{query}"), 400, "invalid_request")


def test_pending_writes_show_once_on_their_checkpoint(thread):
    checkpoint = thread.save({})
    for _ in range(2):
        assert thread.write(checkpoint, "task", result={"ok": True}, nothing=None)["durability"] in ("hot", "durable")
    writes = [(write["task_id"], write["channel"], write["value"]) for write in thread.latest()["pending_writes"]]
    assert writes == [("task", "result", {"ok": True}), ("task", "nothing", None)]


def test_what_a_saver_stored_reads_as_json(thread):
    operation = put(thread.name, messages=[{"role": "user", "text": "hi"}], hidden=None)
    operation["put"]["values"]["hidden"] = ["pickle", b"\x80\x04K\x01."]
    [(_, failure)] = thread.gateway.batch(thread.namespace, [operation])
    assert failure is None
    latest = thread.latest()
    assert latest["values"] == {"messages": [{"role": "user", "text": "hi"}]}
    assert latest["unresolved"] == {"hidden": "opaque"}
