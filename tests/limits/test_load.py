"""Many large requests at once, too many streams, and clients that stall."""

import contextlib
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import ormsgpack
import pytest

from events.stream import follow
from harness import Gateway, Proxy, wait_until
from limits.conftest import MIB
from rest.api import Thread, Wrapped, assert_problem, metric, put, send_head


def in_flight(gateway):
    return metric(gateway, "checkgate_in_flight_bytes")


def test_large_uploads_wait_their_turn_and_small_ones_pass(capped):
    thread = Thread(capped(150, "--in-flight-bytes=8MiB"), "app")
    large = {"values": {"v": "x" * 3 * MIB}}
    with send_head(thread.gateway, "POST", f"{thread.path}/checkpoints", Content_Length=100 * MIB) as upload:
        upload.sendall(b" " * 4 * MIB)
        wait_until(lambda: in_flight(thread.gateway) == 4 * MIB, "the upload to be counted")
        assert thread.post("/checkpoints", large).status_code == 201
        upload.sendall(b" " * 4 * MIB)
        wait_until(lambda: in_flight(thread.gateway) == 8 * MIB, "the upload to be counted")
        refused = thread.post("/checkpoints", large)
        assert_problem(refused, 503, "overloaded", "--in-flight-bytes")
        assert refused.headers["retry-after"] == "1"
        assert_problem(thread.get("/checkpoints/latest"), 503, "overloaded")
        thread.save({"small": True})
    wait_until(lambda: in_flight(thread.gateway) == 0, "the upload to be released")
    assert thread.post("/checkpoints", large).status_code == 201


def test_a_gigabyte_of_uploads_at_once_fits_in_a_third_of_that(capped):
    gateway = capped(330, "--in-flight-bytes=64MiB")
    body = b'{"values":{}}'.ljust(25 * MIB)
    with ThreadPoolExecutor(40) as pool:
        responses = pool.map(lambda n: Thread(gateway, "app", str(n)).post("/checkpoints", content=body), range(40))
    assert {response.status_code for response in responses} == {201, 503}


def test_readers_that_stall_hold_bounded_memory(capped):
    thread = Thread(capped(330, "--in-flight-bytes=32MiB"), "app")
    thread.save({"v": "x" * 10 * MIB})
    with contextlib.ExitStack() as stack:
        path = f"{thread.path}/checkpoints/latest"
        readers = [stack.enter_context(send_head(thread.gateway, "GET", path)) for _ in range(50)]
        statuses = [reader.recv(12)[9:] for reader in readers]
        assert (statuses.count(b"200"), statuses.count(b"503")) == (3, 47)


def test_a_stream_past_the_limit_is_told_to_come_back(capped):
    thread = Thread(capped(150, "--max-streams=2"), "app")
    with follow(thread) as first, follow(thread) as second, follow(thread) as third:
        first.expect("snapshot")
        second.expect("snapshot")
        assert list(third) == []
        assert third.comments[0].startswith("overloaded")
    wait_until(lambda: thread.gateway.status()["streams"] == 0, "the streams to be released")
    with follow(thread) as stream:
        stream.expect("snapshot")


def test_a_connection_past_the_limit_waits_for_a_seat(start):
    # Of so few files, half are kept for the stores.
    gateway = start(Wrapped("prlimit", "--nofile=200"))
    gateway.http.close()
    with contextlib.ExitStack() as stack:
        *seated, waiting = (stack.enter_context(send_head(gateway, "GET", "/healthz")) for _ in range(101))
        for connection in seated:
            assert connection.recv(4096).endswith(b"ok\n")
            connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            assert connection.recv(4096).endswith(b"ok\n")
        assert select.select([waiting], [], [], 0)[0] == []
        seated[0].close()
        assert waiting.recv(4096).endswith(b"ok\n")


def test_20_000_operations_wait_on_a_thread_and_no_more(start, postgres):
    link = start(Proxy(postgres))
    gateway = start(Gateway(database=link.route(postgres.create_database())))
    link.freeze()
    with ThreadPoolExecutor(22) as pool:
        batches = [pool.submit(gateway.batch, "app", [{"get": {"thread": "t"}}] * 1000) for _ in range(22)]
        wait_until(lambda: metric(gateway, "checkgate_failures_total", code="overloaded"), "the queue to fill")
        link.restore()
    codes = [failure and failure["code"] for batch in batches for _, failure in batch.result()]
    assert codes.count(None) >= 20_000
    assert set(codes) == {None, "overloaded"}


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("threads/t/checkpoints", b'{"values": {}}'.ljust(MIB)),
        ("batch", ormsgpack.packb([put("t", v="x" * MIB)])),
    ],
    ids=["post", "batch"],
)
def test_a_queued_write_still_counts_when_its_client_has_left(start, postgres, route, body):
    link = start(Proxy(postgres))
    gateway = start(Gateway(database=link.route(postgres.create_database())))
    link.freeze()
    with send_head(gateway, "POST", f"/v1/namespaces/app/{route}", Content_Length=len(body)) as connection:
        connection.sendall(body)
        wait_until(lambda: metric(gateway, "checkgate_policy_decisions_total"), "the write to be queued")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert in_flight(gateway) == len(body)
    link.restore()
    wait_until(lambda: in_flight(gateway) == 0, "the write to be done")


def test_clients_that_stall_are_cut_off(capped):
    thread = Thread(capped(200, "--client-timeout=1s"), "app")
    gateway, path = thread.gateway, f"{thread.path}/checkpoints"
    thread.save({"v": "x" * 10 * MIB})
    with (
        send_head(gateway, "GET", "/healthz") as half_a_head,
        send_head(gateway, "POST", path, Content_Length=100) as no_body,
        send_head(gateway, "POST", path, Content_Length=100) as trickle,
        send_head(gateway, "GET", f"{thread.path}/events") as not_reading,
        follow(Thread(gateway, "app", "quiet")) as healthy,
    ):
        assert half_a_head.recv(4096).endswith(b"ok\n")
        half_a_head.sendall(b"GET /healthz HTTP/1.1\r\n")
        not_reading.recv(1)
        for _ in range(12):
            trickle.sendall(b" ")
            time.sleep(0.1)
        assert trickle.recv(12) == no_body.recv(12) == b"HTTP/1.1 408"
        assert half_a_head.recv(1) == b""
        wait_until(lambda: gateway.status()["streams"] == 1 and in_flight(gateway) == 0, "the reader to be dropped")
        healthy.expect("snapshot")
        Thread(gateway, "app", "quiet").save({})
        healthy.expect("checkpoint")


def test_readers_of_many_large_threads_hold_bounded_memory(capped):
    gateway = capped(330, "--in-flight-bytes=32MiB")
    threads = [Thread(gateway, "app", str(n)) for n in range(40)]
    for thread in threads:
        thread.post("/checkpoints", content=b'{"values":{"v":"%s"}}' % (b"x" * 10 * MIB)).raise_for_status()
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(send_head(gateway, "GET", f"{t.path}/checkpoints")) for t in threads]
        assert {reader.recv(12)[9:] for reader in readers} == {b"200", b"503"}


def test_a_page_larger_than_the_bytes_in_flight_is_served_when_alone(capped):
    thread = Thread(capped(500, "--in-flight-bytes=1MiB"), "app")
    sizes = [40 * MIB, 3 * MIB, 3 * MIB]
    for size in sizes:
        thread.save({"v": "x" * size})
    assert [len(item["values"]["v"]) for item in thread.history()] == sizes[::-1]
