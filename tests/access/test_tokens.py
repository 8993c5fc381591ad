"""What tokens may claim, and that one tenant sees nothing of another."""

import time

import jwt
import ormsgpack
import pytest

from events.stream import follow
from harness import checkgate
from rest.api import SECRET, Thread, assert_problem, bearer, mint, put

KEY = jwt.Key.load(SECRET, "HS256")


def test_the_command_makes_a_standard_token(guarded, stranger, namespace):
    flags = ["--namespace", namespace, "--thread", "t", "--rights", "write", "--expires", "10m"]
    token = checkgate("token", *flags, env={"CHECKGATE_SECRET": SECRET + "\n"}).stdout.strip()
    claims = jwt.decode(token, KEY, ["HS256"])
    assert claims == {
        "namespace": namespace,
        "thread": "t",
        "rights": "write",
        "exp": pytest.approx(time.time() + 600, abs=30),
    }
    path = Thread(guarded, namespace).path
    assert stranger.post(f"{path}/checkpoints", json={"values": {}}, headers=bearer(token)).status_code == 201


UNCLEAR = {
    "a null thread": ({"thread": None}, "thread"),
    "an empty thread": ({"thread": ""}, "empty"),
    "a list of threads": ({"threads": ["t"]}, "thread"),
    "unknown rights": ({"rights": "root"}, "rights"),
    "a bad namespace": ({"namespace": "App*"}, "namespace"),
    "exp in milliseconds": ({"exp": int(time.time() * 1000)}, "seconds"),
    "no exp": ({"exp": None}, "exp"),
    "another audience": ({"aud": "billing"}, "aud"),
    "not yet valid": ({"nbf": int(time.time()) + 86_400}, "yet"),
}


@pytest.mark.parametrize(("claims", "hint"), UNCLEAR.values(), ids=UNCLEAR)
def test_an_unclear_token_grants_nothing(stranger, claims, hint):
    token = jwt.encode({"namespace": "app", "rights": "read", "exp": int(time.time()) + 600, **claims}, KEY)
    response = stranger.get("/v1/namespaces/app/threads", headers=bearer(token))
    assert_problem(response, 401, "unauthorized", hint)
    assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("claim", ["thread", "thread_id", "threadId"])
def test_each_spelling_of_thread_narrows_a_token(stranger, claim):
    headers = bearer(mint("app", "read", sub="user-7", aud="checkgate", **{claim: "mine"}))
    assert stranger.get("/v1/namespaces/app/threads/mine", headers=headers).status_code == 404
    assert_problem(stranger.get("/v1/namespaces/app/threads/yours", headers=headers), 403, "forbidden")


def test_a_thread_token_reaches_no_other_thread_in_a_batch(guarded, stranger, namespace):
    other = Thread(guarded, namespace, "other")
    other.save({"private": 1}, metadata={"run_id": "run"})
    before = other.history(values="false")
    refused = [
        put("other"),
        {"put_writes": {"thread": "other", "id": "c1", "task": "task", "writes": []}},
        {"get": {"thread": "other"}},
        {"list": {"thread": "other"}},
        {"list": {}},
        {"delta_history": {"thread": "other", "channels": ["private"]}},
        {"get_transcript": {"thread": "other", "id": "x", "head": 0}},
        {"delete": {"thread": "other"}},
        {"delete_for_runs": {"runs": ["run"]}},
        {"copy": {"thread": "other", "target": "mine"}},
        {"copy": {"thread": "mine", "target": "other"}},
        {"prune": {"thread": "other", "keep": 1}},
        {"dump": {"thread": "other"}},
        {"restore": {"thread": "other", "part": b""}},
    ]
    operations = guarded.http.get("/openapi.json").json()["components"]["schemas"]["Operation"]["oneOf"]
    assert {name for operation in refused for name in operation} == {kind["required"][0] for kind in operations}

    def code(operation):
        headers = bearer(mint(namespace, "saver", thread="mine"))
        response = stranger.post(
            f"/v1/namespaces/{namespace}/batch", content=ormsgpack.packb([operation]), headers=headers
        )
        [[_, _, failure]] = ormsgpack.unpackb(response.content[4:])
        return failure and failure["code"]

    assert [code(operation) for operation in refused] == ["forbidden"] * len(refused)
    assert [code(put("mine")), code({"list": {"thread": "mine"}})] == [None, None]
    assert other.history(values="false") == before


def test_a_tenant_sees_nothing_of_another(guarded, stranger):
    theirs = Thread(guarded, "tenant-b", "their-thread")
    for _ in range(2):
        theirs.save({"private": "their-value"}, metadata={"owner": "their-user"})
    Thread(guarded, "tenant-b", "their-second").save({})
    cursors = [
        theirs.get("/checkpoints", limit=1).json()["next"],
        guarded.http.get("/v1/namespaces/tenant-b/threads?limit=1").json()["next"],
    ]
    headers = bearer(mint("tenant-a", "admin"))
    assert stranger.get("/v1/namespaces", headers=headers).json() == {"items": ["tenant-a"], "next": None}
    for route in ("threads", "dead-letters", "threads/their-thread", "threads/their-thread/checkpoints"):
        for query in ({}, *({"cursor": cursor} for cursor in cursors)):
            assert "their-" not in stranger.get(f"/v1/namespaces/tenant-a/{route}", params=query, headers=headers).text
    assert guarded.batch("tenant-a", [{"list": {}}]) == [({"items": [], "next": None}, None)]
    metrics = guarded.http.get("/metrics").text
    assert "their-" not in metrics
    assert "tenant-" not in metrics


def test_a_stream_ends_with_its_token_which_reaches_no_log(guarded, stranger, namespace):
    thread = Thread(guarded, namespace)
    token = mint(namespace, "read", thread="t", life=2)
    with follow(thread, token=token) as stream:
        assert [event.name for event in stream] == ["snapshot"]
    assert_problem(stranger.get(f"{thread.path}/events", params={"token": token}), 401, "unauthorized", "expired")
    assert_problem(stranger.get(f"{thread.path}/events", params={"token": SECRET}), 401, "unauthorized", "URL")
    assert f"{thread.path}/events" in guarded.logs
    assert token.split(".")[2] not in guarded.logs
    assert SECRET not in guarded.logs
