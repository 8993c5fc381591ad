"""Exactly once and in order, whatever happens to gateways, stores and readers."""

import base64
import contextlib
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from events.stream import Mirror, Stream, follow
from harness import Gateway, Proxy, Redis, wait_until
from rest.api import Thread, metric, send_head


def megabytes(gateway):
    return gateway.resident_bytes / 1e6


@pytest.mark.parametrize("with_redis", [True, False])
def test_writers_on_two_replicas_are_heard_alike_on_both(start, postgres, redis, with_redis):
    stores = {"database": postgres.create_database(), "redis": redis.url if with_redis else None}
    threads = [Thread(start(Gateway(**stores)), "app") for _ in range(2)]
    with follow(threads[0]) as near, follow(threads[1]) as far:
        for stream in (near, far):
            stream.expect("snapshot")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: threads[n % 2].save({"n": n}), range(60)))
        heard = [[stream.expect("checkpoint") for _ in range(60)] for stream in (near, far)]
        threads[0].save({"n": "written on one side only"})
        far.expect("checkpoint")
    assert heard[0] == heard[1]
    assert [event.data["id"] for event in heard[0]] == [item["id"] for item in threads[0].history()][:0:-1]


def test_nothing_is_lost_or_repeated_through_restarts_and_the_loss_of_redis(start, postgres):
    redis = start(Redis())
    stores = {"database": postgres.create_database(), "redis": redis.url}
    writer, reader = (Thread(start(Gateway(**stores)), "app") for _ in range(2))
    mirror, saved = Mirror(), []

    def write_some():
        for _ in range(3):
            request = {"json": {"values": {"n": len(saved)}}, "headers": {"Idempotency-Key": str(len(saved))}}
            answer = wait_until(lambda request=request: writer.post("/checkpoints", **request).json().get("id"))
            saved.append(answer)

    def catch_up(cursor):
        while saved[-1] not in mirror.values:
            with follow(reader, cursor=cursor) as stream:
                for event in stream:
                    assert event.name == "checkpoint"
                    mirror.take(event)
                    if saved[-1] in mirror.values:
                        break
                cursor = stream.cursor
        return cursor

    def crash_reader():
        reader.gateway.kill()
        reader.gateway.start()

    with follow(reader) as stream:
        cursor = stream.expect("snapshot").id
    for fault in (reader.gateway.restart, crash_reader, redis.client.flushall, redis.kill):
        write_some()
        fault()
        write_some()
        cursor = catch_up(cursor)
    assert mirror.ids == saved
    assert mirror.values[saved[-1]] == {"n": len(saved) - 1}


def test_an_open_stream_outlives_redis(start, postgres):
    redis = start(Redis())
    stores = {"database": postgres.create_database(), "redis": redis.url}
    writer, reader = (Thread(start(Gateway(**stores)), "app") for _ in range(2))
    with follow(reader) as stream:
        stream.expect("snapshot")
        before = writer.save({"n": 1})
        redis.kill()
        wait_until(lambda: writer.gateway.status()["mode"] == "direct", "SQL to serve alone")
        after = writer.save({"n": 2})
        assert [stream.expect("checkpoint").data["id"] for _ in range(2)] == [before, after]


def test_an_outage_is_a_200_that_says_to_come_back(start, postgres):
    link = start(Proxy(postgres))
    thread = Thread(start(Gateway(database=link.route(postgres.create_database()))), "app")
    thread.save({"n": 1})
    with Stream(thread.gateway, "/v1/namespaces/app") as already_open:
        already_open.block()
        cursor = already_open.cursor
        link.cut()
        with follow(thread) as opened:
            response = thread.get("/checkpoints/latest")
            for stream in (opened, already_open):
                assert list(stream) == []
                assert stream.comments[0].startswith("unavailable")
                assert int(stream.retry) >= 1000
        assert already_open.cursor == cursor, "the cursor passed over what other gateways may have written"
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    wait_until(lambda: thread.gateway.http.get("/readyz").status_code == 503, "readiness to fail")
    assert thread.gateway.http.get("/healthz").status_code == 200


def test_a_reader_that_stalls_delays_nobody_and_misses_nothing(start):
    thread = Thread(start(Gateway()), "app")
    with follow(thread) as stalled, follow(thread) as quick:
        stalled.expect("snapshot")
        quick.expect("snapshot")
        saved = []
        for _ in range(40):
            saved.append(thread.save({"noise": base64.b64encode(os.urandom(450_000)).decode()}))
            assert quick.expect("checkpoint").data["id"] == saved[-1]

        assert metric(thread.gateway, "checkgate_in_flight_bytes") < 3e6
        assert [stalled.expect("checkpoint").data["id"] for _ in saved] == saved


def test_open_streams_do_not_block_a_shutdown(start):
    thread = Thread(start(Gateway()), "app")
    thread.save({"large": "x" * 10_000_000})
    with send_head(thread.gateway, "GET", f"{thread.path}/events") as stalled, follow(thread) as stream:
        stalled.recv(1)
        stream.expect("snapshot")
        assert thread.gateway.stop(timeout=20) == 0
        assert list(stream) == []


def test_10_000_streams_fit_in_300_mb_and_are_kept_alive(start):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gateway = start(Gateway())
    with contextlib.ExitStack() as stack:
        quiet = stack.enter_context(follow(Thread(gateway, "app", "quiet")))
        paths = (f"/v1/namespaces/app/threads/t{n}/events" for n in range(9_999))
        for connection in [stack.enter_context(send_head(gateway, "GET", path)) for path in paths]:
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert gateway.status()["streams"] == 10_000
        quiet.expect("snapshot")
        quiet.block()
        assert quiet.comments == ["keep-alive"]
        assert megabytes(gateway) < 300
    wait_until(lambda: gateway.status()["streams"] == 0, "the streams to be released")
