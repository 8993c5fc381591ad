"""Both sides of each limit on size, count and nesting."""

import json

import ormsgpack
import pytest

from limits.conftest import MIB
from rest.api import Thread, assert_problem, put, send_head


def save(body):
    return lambda thread, size: thread.post("/checkpoints", content=body(size))


def nested(depth):
    return "[" * depth + "]" * depth


def writes(thread, **fields):
    return thread.post("/checkpoints/c1/writes", {"task_id": "task", "writes": [], **fields})


def channels(count):
    return json.dumps({"values": dict.fromkeys(map(str, range(count)), 0)}, separators=(",", ":"))


def batch(thread, body):
    return thread.gateway.http.post(f"/v1/namespaces/{thread.namespace}/batch", content=body)


# A request of a given size, the limit, and a size far past it.
LIMITS = {
    "thread id": (
        lambda t, n: Thread(t.gateway, t.namespace, "t" * n).post("/checkpoints", {"values": {}}),
        1024,
        50_000,
    ),
    "checkpoint id": (save(lambda n: json.dumps({"values": {}, "id": "i" * n})), 1024, 10 * MIB),
    "checkpoint_ns": (
        lambda t, n: t.post("/checkpoints", {"values": {}}, params={"checkpoint_ns": ":" * n}),
        16_384,
        20_000,
    ),
    "channel name": (save(lambda n: json.dumps({"values": {"c" * n: 0}})), 4096, 10 * MIB),
    "task id": (lambda t, n: writes(t, task_id="t" * n), 4096, 10 * MIB),
    "task path": (lambda t, n: writes(t, task_path="p" * n), 16_384, 10 * MIB),
    "idempotency key": (
        lambda t, n: t.post("/checkpoints", {"values": {}}, headers={"Idempotency-Key": "k" * n}),
        4096,
        50_000,
    ),
    "metadata": (save(lambda n: '{"values":{},"metadata":{"m":"' + "m" * (n - 8) + '"}}'), MIB, 10 * MIB),
    "nesting of a value": (save(lambda n: '{"values":{"v":' + nested(n) + "}}"), 100, 5_000_000),
    "nesting of metadata": (save(lambda n: '{"values":{},"metadata":{"m":' + nested(n - 1) + "}}"), 100, 400_000),
    "nesting of a filter": (lambda t, n: t.get("/checkpoints", filter='{"m":' + nested(n - 1) + "}"), 100, 10_000),
    "channels": (save(channels), 100_000, 2_000_000),
    "writes": (lambda t, n: writes(t, writes=[{"channel": "c", "value": 0}] * n), 100_000, 600_000),
    "writes that repeat a long path": (
        lambda t, n: writes(t, task_path="p" * 16_380, writes=[{"channel": "c", "value": 0}] * n),
        2048,
        100_000,
    ),
    "history page": (lambda t, n: t.get("/checkpoints", limit=n), 1000, 10**18),
    "search page": (lambda t, n: t.gateway.http.get(f"/v1/namespaces/app/threads?limit={n}"), 1000, 10**18),
    "batch operations": (lambda t, n: batch(t, ormsgpack.packb([None] * n)), 1000, 10_000_000),
    "small body": (lambda t, n: t.post("/prune", content='{"keep_last":1}'.ljust(n)), MIB, 50 * MIB),
}


@pytest.mark.parametrize("name", LIMITS)
def test_at_the_limit(embedded_gateway, namespace, name):
    request, limit, _ = LIMITS[name]
    thread = Thread(embedded_gateway, namespace)
    response = request(thread, limit)
    assert response.is_success, response.text
    assert_problem(request(thread, limit + 1), 413, "too_large")


def test_far_past_each_limit_costs_little_and_stores_nothing(capped):
    thread = Thread(capped(250), "app")
    for request, _, far in LIMITS.values():
        assert_problem(request(thread, far), 413, "too_large")
    assert thread.gateway.status()["commits"] == 0


def test_a_batch_operation_with_too_many_channels_costs_little(capped):
    operation = ormsgpack.packb([{"put_writes": {"thread": "t", "id": "c1", "task": "task", "writes": None}}])
    count = 8_000_000
    body = operation[:-1] + b"\xdd" + count.to_bytes(4, "big") + ormsgpack.packb(["", ["", b""]]) * count
    [[_, _, failure]] = ormsgpack.unpackb(batch(Thread(capped(300), "app"), body).content[4:])
    assert failure["code"] == "too_large"


def test_entries_of_a_body(embedded_gateway, namespace):
    def post(count):
        return Thread(embedded_gateway, namespace).post("/checkpoints", {"values": {}, "remove": ["c"] * count})

    assert post(500_000).status_code == 201
    assert_problem(post(500_001), 413, "too_large", "500000")


def test_the_newest_1024_idempotency_keys_are_remembered(embedded_gateway, namespace):
    def post(key):
        headers = {"Idempotency-Key": str(key)}
        return Thread(embedded_gateway, namespace).post("/checkpoints", {"values": {}}, headers=headers).json()["id"]

    ids = [post(key) for key in range(1025)]
    assert post(1) == ids[1]
    assert post(0) not in ids


def test_a_value_of_64_mib_and_no_more(capped):
    thread = Thread(capped(1200), "app")
    text = "x" * (64 * MIB - 2)
    assert_problem(thread.post("/checkpoints", {"values": {"v": text + "x"}}), 413, "too_large")
    thread.save({"v": text})
    assert thread.latest()["values"]["v"] == text


def test_a_body_of_128_mib_and_no_more(capped):
    thread = Thread(capped(500), "app")
    body = b'{"values":{}}'.rjust(128 * MIB)
    assert thread.post("/checkpoints", content=body).status_code == 201
    assert_problem(thread.post("/checkpoints", content=body + b" "), 413, "too_large", str(128 * MIB))
    assert_problem(thread.post("/checkpoints", content=(b" " * MIB for _ in range(1000))), 413, "too_large")


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(embedded_gateway):
    headers = {"Content_Length": 10**12, "Expect": "100-continue"}
    with send_head(embedded_gateway, "POST", "/v1/namespaces/app/batch", **headers) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(("size", "status"), [(120_000, b"200"), (400_000, b"431")])
def test_the_head_of_a_request(embedded_gateway, size, status):
    with send_head(embedded_gateway, "GET", "/healthz", Cookie="c" * size) as connection:
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_a_batch_that_asks_for_gigabytes_is_answered_in_parts(capped):
    gateway = capped(700)
    gateway.batch("app", [put("t", value="x" * 2 * MIB)])
    outcomes = gateway.batch("app", [*[{"get": {"thread": "t"}}] * 999, put("t", "c2")])
    assert outcomes[-1][1] is None
    assert 60 <= sum(answer is not None for answer, _ in outcomes[:-1]) <= 65
    assert {(failure["code"], failure["retry"]) for _, failure in outcomes if failure} == {("overloaded", True)}
