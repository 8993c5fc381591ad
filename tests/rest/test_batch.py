"""The batch route's framing and order. The savers' suites cover what each operation means."""

import ormsgpack
import pytest

from harness import Gateway, Proxy
from rest.api import Thread, assert_problem, put


def get(thread):
    return {"get": {"thread": thread}}


def test_operations_on_a_thread_take_effect_in_order(gateway, namespace):
    steps = [get("t"), put("t", "c1", n=1), get("t"), {"delete": {"thread": "t"}}, get("t"), put("t", "c2"), get("t")]
    outcomes = gateway.batch(namespace, steps)
    assert [failure for _, failure in outcomes] == [None] * 7
    assert [answer and answer["id"] for answer, _ in outcomes[::2]] == [None, "c1", None, "c2"]


def test_a_bad_operation_fails_alone(gateway, namespace):
    outcomes = gateway.batch(namespace, [put("a"), {"shout": {}}, put(""), 7, get("a")])
    codes = [failure and (failure["code"], failure["retry"]) for _, failure in outcomes]
    assert codes == [None, *[("invalid_request", False)] * 3, None]
    assert outcomes[4][0]["id"] == "c1"


def test_a_failure_quotes_only_the_start_of_what_it_refuses(embedded_gateway):
    [(_, failure)] = embedded_gateway.batch("app", [{"x" * 1_000_000: {}}])
    assert failure["code"] == "invalid_request"
    assert len(failure["detail"]) < 10_000


@pytest.mark.parametrize("operations", [[], [get("t")]])
def test_one_frame_has_a_content_length(gateway, namespace, operations):
    response = gateway.http.post(f"/v1/namespaces/{namespace}/batch", content=ormsgpack.packb(operations))
    assert response.headers["content-type"] == "application/msgpack"
    assert int(response.headers["content-length"]) == 4 + int.from_bytes(response.content[:4], "big")
    assert ormsgpack.unpackb(response.content[4:]) == [[0, None, None]] * len(operations)


@pytest.mark.parametrize("body", [b"", b"[]", b"\x92\xc0", b"\x90\x90"])
def test_a_body_that_is_no_array_is_refused(embedded_gateway, body):
    response = embedded_gateway.http.post("/v1/namespaces/app/batch", content=body)
    assert_problem(response, 400, "invalid_request", "MessagePack")


def test_an_operation_that_waits_for_sql_holds_up_no_other(start, postgres, redis):
    link = start(Proxy(postgres))
    gateway = start(Gateway(database=link.route(postgres.create_database()), redis=redis.url))
    for name in ("slow", "quick"):
        Thread(gateway, "app", name).save({"n": 1})
    link.freeze()
    operations = ormsgpack.packb([{"delete": {"thread": "slow"}}, get("quick")])
    with gateway.http.stream("POST", "/v1/namespaces/app/batch", content=operations) as response:
        frames = response.iter_raw()
        [[position, answer, _]] = ormsgpack.unpackb(next(frames)[4:])
        assert (position, answer["thread"]) == (1, "quick")
        link.restore()
        assert [ormsgpack.unpackb(frame[4:]) for frame in frames] == [[[0, None, None]]]
