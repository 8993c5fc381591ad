"""Which pages a browser lets call the gateway."""

import pytest

from harness import Gateway
from rest.api import Thread, assert_problem

PAGE = "http://localhost:3000"


@pytest.fixture(scope="module")
def open_gateway():
    with Gateway("--cors-origin", PAGE) as gateway:
        yield gateway


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:7411"},
        {"Host": "localhost.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:3001"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_with_no_secret_a_foreign_host_or_origin_is_refused(open_gateway, namespace, headers):
    thread = Thread(open_gateway, namespace)
    assert_problem(thread.post("/checkpoints", {"values": {}}, headers=headers), 403, "forbidden")
    assert thread.history() == []
    for path in ("/metrics", "/docs/", "/console", "/absent"):
        assert_problem(open_gateway.http.get(path, headers=headers), 403, "forbidden")


@pytest.mark.parametrize(
    "headers",
    [{"Host": "LocalHost:7411"}, {"Host": "[::1]:7411", "Origin": "http://[::1]:7411"}, {"Origin": PAGE}],
    ids=str,
)
def test_loopback_and_listed_pages_are_served(open_gateway, namespace, headers):
    assert Thread(open_gateway, namespace).post("/checkpoints", {"values": {}}, headers=headers).status_code == 201


def test_with_a_secret_any_host_is_served(guarded):
    assert guarded.http.get("/v1/status", headers={"Host": "gateway.example"}).status_code == 200


def test_cors_answers_only_listed_origins(stranger):
    def preflight(origin):
        asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,if-match"}
        return stranger.options("/v1/namespaces/app/threads/t/checkpoints", headers={"Origin": origin, **asks})

    listed = preflight("https://app.example.com").raise_for_status().headers
    assert listed["access-control-allow-origin"] == "https://app.example.com"
    assert listed["access-control-allow-headers"] == "authorization,if-match"
    assert "access-control-allow-origin" not in preflight("https://app.example.com.example").headers
    refusal = stranger.get("/v1/status", headers={"Origin": PAGE}).headers
    assert refusal["access-control-allow-origin"] == PAGE
    assert "etag" in refusal["access-control-expose-headers"]


def test_by_default_no_origin_is_listed(embedded_gateway):
    response = embedded_gateway.http.get("/healthz", headers={"Origin": PAGE})
    assert_problem(response, 403, "forbidden", "--cors-origin")
    assert "access-control-allow-origin" not in response.headers
