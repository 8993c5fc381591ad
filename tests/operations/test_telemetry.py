"""Metrics, logs and the example alert rules."""

import json
import re
import socket

import yaml

from harness import ROOT, Gateway, Proxy, wait_until
from rest.api import Thread, metric, put, samples, send_head


def test_requests_are_timed_and_failures_counted_by_operation(start):
    thread = Thread(start(Gateway()), "app")
    for _ in range(3):
        thread.save({})
    thread.post("/checkpoints", content="not JSON")
    thread.gateway.batch("app", [None, None])
    assert metric(thread.gateway, "checkgate_request_seconds_count", operation="post_checkpoint") == 4
    failures = {"name": "checkgate_failures_total", "code": "invalid_request"}
    assert metric(thread.gateway, operation="post_checkpoint", **failures) == 1
    assert metric(thread.gateway, operation="run_batch", **failures) == 2
    assert metric(thread.gateway, "checkgate_batch_operations_sum") == 2
    thread.gateway.batch("app", [put("a"), put("b"), {"get": {"thread": "a"}}])
    timed = [metric(thread.gateway, "checkgate_operation_seconds_count", operation=name) for name in ("put", "get")]
    assert timed == [2, 1]


def test_requests_cannot_add_series(start):
    gateway = start(Gateway())

    def series_after(name):
        Thread(gateway, name, name).save({name: 1})
        gateway.http.get(f"/{name}")
        gateway.http.request(name.upper(), "/healthz")
        return {(sample.name, *sample.labels.values()) for sample in samples(gateway)}

    series_after("first")
    assert series_after("second") == series_after("third")


def test_only_failures_are_logged_each_with_its_request_id(start):
    thread = Thread(start(Gateway("--log-format=json")), "app")
    before = thread.gateway.logs
    thread.save({})
    thread.get("/checkpoints/absent")
    assert thread.gateway.logs == before
    generated = thread.get("/checkpoints", limit="ten", private="in the query").headers["x-request-id"]
    thread.post("/checkpoints", {"line\nbreak": 1}, headers={"X-Request-Id": "from-the-proxy"})
    lines = [json.loads(line) for line in thread.gateway.logs.removeprefix(before).splitlines()]
    assert [(line["request_id"], line["status"], line["code"], line["path"]) for line in lines] == [
        (request_id, 400, "invalid_request", f"{thread.path}/checkpoints")
        for request_id in (generated, "from-the-proxy")
    ]
    assert "private" not in thread.gateway.logs


def test_a_request_cannot_forge_a_line_of_the_text_log(start):
    thread = Thread(start(Gateway()), "app")
    before = thread.gateway.logs
    thread.post("/checkpoints", {"x\nERROR forged \x1b[31m": 1})
    [line] = thread.gateway.logs.removeprefix(before).splitlines()
    assert "\x1b" not in line


def test_the_alert_rules_and_the_docs_name_real_metrics():
    source = "".join(path.read_text() for path in ROOT.glob("*/src/**/*.rs"))
    real = set(re.findall(r'"(checkgate_\w+)"', source))
    [group] = yaml.safe_load((ROOT / "docs/alerts.yaml").read_text())["groups"]
    in_rules = {name for rule in group["rules"] for name in re.findall(r"checkgate_\w+", rule["expr"])}
    assert {name.removesuffix("_bucket") for name in in_rules} <= real
    assert set(re.findall(r"`(checkgate_\w+)", (ROOT / "docs/operations.md").read_text())) == real


def test_a_guard_warning_is_reported_though_the_client_has_left(start, postgres):
    link = start(Proxy(postgres))
    gateway = start(Gateway(database=link.route(postgres.create_database())))
    thread, body = Thread(gateway, "app"), b'{"values": {"jobs": []}}'
    gateway.http.put("/v1/namespaces/app/guard", json={"mode": "warn", "required": ["jobs"]}).raise_for_status()
    thread.save({"jobs": [1]})
    link.freeze()
    with send_head(gateway, "POST", f"{thread.path}/checkpoints", Content_Length=len(body)) as connection:
        connection.sendall(body)
        wait_until(lambda: metric(gateway, "checkgate_policy_decisions_total") == 2, "the write to be queued")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    link.restore()
    assert thread.latest()["values"] == {"jobs": []}
    assert metric(gateway, "checkgate_guard_warnings_total") == 1
    assert "the state guard let a checkpoint through" in gateway.logs
