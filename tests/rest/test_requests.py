"""Requests as people really send them, and the problems that bad ones get."""

import codecs
import subprocess

import pytest

from harness import program
from rest.api import Thread, assert_problem, send_head

VALUES = {"city": "Zürich 🙂"}
BODY = '{\r\n  "values": {"city": "Zürich 🙂"}\r\n}\r\n'


@pytest.fixture
def thread(embedded_gateway, namespace):
    return Thread(embedded_gateway, namespace)


@pytest.mark.parametrize(
    "content",
    [
        BODY.encode(),
        codecs.BOM_UTF8 + BODY.encode(),
        codecs.BOM_UTF16_LE + BODY.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + BODY.encode("utf-16-be"),
    ],
    ids=["utf-8", "utf-8 with a mark", "utf-16le", "utf-16be"],
)
@pytest.mark.parametrize("chunked", [False, True])
def test_every_encoding_gives_the_same_state(thread, content, chunked):
    content = iter([content[:1], content[1:]]) if chunked else content
    thread.post("/checkpoints", content=content, headers={"Content-Type": "text/plain"}).raise_for_status()
    assert thread.latest()["values"] == VALUES


def test_curl_d(thread):
    url = f"{thread.gateway.url}{thread.path}/checkpoints"
    subprocess.run([program("curl"), "--silent", "--fail", "--noproxy", "*", "-d", BODY, url], check=True)
    assert thread.latest()["values"] == VALUES


BAD_BODIES = {
    "empty": (b"", "empty"),
    "cut short": (b'{"values": {"a": ', "not JSON"),
    "quotes that cmd.exe kept": (b"'{values:{a:1}}'", "shell"),
    "quotes that PowerShell dropped": (b"{values:{a:1}}", "line 1 column 2"),
    "NaN": (b'{"values": {"a": NaN}}', "not JSON"),
    "two documents": (b'{"values": {}} {"values": {}}', "trailing"),
    "an array": (b'[{"a": 1}]', "object"),
    "no values": (b"{}", "values"),
    "the state itself": (b'{"jobs": []}', "jobs"),
    "values that are no object": (b'{"values": [1]}', "map"),
    "metadata that is no object": (b'{"values": {}, "metadata": 1}', "metadata"),
    "Windows-1252": ('{"values": {"a": "ü"}}'.encode("cp1252"), "UTF-8"),
    "UTF-16 with no mark": (BODY.encode("utf-16-le"), "UTF-16"),
    "half of a UTF-16 unit": (BODY.encode("utf-16")[:-1], "UTF-16"),
}


@pytest.mark.parametrize(("content", "hint"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_names_its_fault_and_changes_nothing(thread, content, hint):
    before = thread.save(VALUES)
    assert_problem(thread.post("/checkpoints", content=content), 400, "invalid_request", hint)
    assert thread.latest()["id"] == before


def test_a_compressed_body_is_named_as_such(thread):
    response = thread.post("/checkpoints", content=b"\x1f\x8b", headers={"Content-Encoding": "gzip"})
    assert_problem(response, 400, "invalid_request", "uncompressed")


def test_a_problem_does_not_echo_a_large_input(thread):
    response = thread.post("/checkpoints", {"é" * 500_000: 1})
    assert_problem(response, 400, "invalid_request")
    assert len(response.content) < 10_000


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("/v1/namespaces/app/threads//checkpoints", "thread_id must not be empty"),
        ("/v1/namespaces/app/threads//checkpoints/latest", "thread_id must not be empty"),
        ("/v1/namespaces/app/threads/", "thread_id must not be empty"),
        ("/v1/namespaces//threads/t", "namespace"),
        ("/v1/namespaces/My%20App/threads/t", "a-z"),
        ("/v1/namespaces/app/threads/%FF", "UTF-8"),
        ("/v1/namespaces/app/threads/t/checkpoints/%FF", "UTF-8"),
    ],
)
def test_a_bad_path_names_its_fault(embedded_gateway, path, hint):
    assert_problem(embedded_gateway.http.get(path), 400, "invalid_request", hint)


def test_unknown_routes_and_methods_are_problems(thread):
    assert_problem(thread.get("/checkpoint"), 404, "not_found", "/docs")
    response = thread.gateway.http.put(f"{thread.path}/checkpoints")
    assert_problem(response, 405, "method_not_allowed")
    assert {"GET", "POST"} <= set(response.headers["allow"].split(","))


def test_a_parameter_or_condition_that_would_be_ignored_is_refused(thread):
    http, first = thread.gateway.http, thread.save({"n": 1})
    last = thread.save({"n": 2})
    assert_problem(thread.get("/checkpoints/latest", checkpoint_id=first), 400, "invalid_request", "checkpoint_ns")
    assert http.head(f"{thread.path}/checkpoints/latest", params={"checkpoint_id": first}).status_code == 400
    assert_problem(http.get(f"/v1/namespaces/{thread.namespace}/threads?filter=1"), 400, "invalid_request", "metadata")
    assert_problem(http.delete(thread.path, params={"checkpoint_ns": "child"}), 400, "invalid_request", "no query")
    assert_problem(http.delete(thread.path, headers={"If-Match": first}), 400, "invalid_request", "if-match")
    only_if_new = thread.post("/checkpoints", {"values": {}}, headers={"If-None-Match": "*"})
    assert_problem(only_if_new, 400, "invalid_request", "if-none-match")
    assert [item["id"] for item in thread.history(_="12345")] == [last, first]
    assert http.get("/readyz?probe=1").is_success


def test_no_cache_may_keep_a_state_or_its_absence(thread):
    assert thread.get("/checkpoints/latest").headers["cache-control"] == "no-store"
    thread.save({})
    assert thread.get("/checkpoints/latest").headers["cache-control"] == "no-store"


def test_a_connection_that_cannot_be_used_again_says_so(thread):
    for route, status in [("/checkpoints?typo=1", b"400"), ("/absent", b"404"), ("/sync", b"204")]:
        with send_head(thread.gateway, "POST", thread.path + route, Content_Length=2) as body_still_to_come:
            head = body_still_to_come.recv(4096)
        assert (head[9:12], b"connection: close" in head) == (status, True)
    for body in ({"values": {}}, {"read": "and refused"}):
        assert "connection" not in thread.post("/checkpoints", body).headers
