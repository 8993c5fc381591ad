"""Batching, cancellation, threads, loops, forks, proxies and retries."""

import asyncio
import gc
import multiprocessing
import random
import ssl
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trustme
import uvloop

from checkgate import CheckgateError, CheckgateSaver, InvalidRequestError, UnavailableError
from harness import Gateway, Proxy, wait_until
from python.front import CUT_STREAM, LOSE_ANSWER, Front
from python.graphs import chain, history, logs, put_arguments, thread, two_steps, values_of


@pytest.fixture
def front(embedded_gateway, start):
    return start(Front(embedded_gateway))


@pytest.fixture(params=["sync", "async"])
def call(request):
    """`call(saver, "get_tuple", config)` through either API."""
    if request.param == "sync":
        return lambda saver, method, *arguments: getattr(saver, method)(*arguments)
    return lambda saver, method, *arguments: asyncio.run(getattr(saver, f"a{method}")(*arguments))


def put_and_get(saver, name):
    saver.put(*put_arguments(thread(name), {"name": name}))
    return values_of(saver.get_tuple(thread(name)))["name"]


async def aput_and_get(saver, name):
    await saver.aput(*put_arguments(thread(name), {"name": name}))
    return values_of(await saver.aget_tuple(thread(name)))["name"]


def names(count, prefix="t"):
    return [f"{prefix}-{n}" for n in range(count)]


async def test_calls_in_flight_together_share_requests_of_bounded_size(front, namespace):
    saver = CheckgateSaver(front.url, namespace=namespace)
    await asyncio.gather(*(saver.aput(*put_arguments(thread(name), {"name": name})) for name in names(1200)))
    assert sorted(map(len, front.batches)) == [200, 1000]
    found = await asyncio.gather(*(saver.aget_tuple(thread(name)) for name in names(1200)))
    assert [values_of(saved)["name"] for saved in found] == names(1200)


def test_threads_share_requests_and_get_their_own_answers(front, namespace):
    saver = CheckgateSaver(front.url, namespace=namespace)
    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(lambda name: put_and_get(saver, name), names(400))) == names(400)
    assert len(front.batches) < sum(map(len, front.batches)) == 800


def test_in_a_crowd_of_threads_each_failure_reaches_its_own_caller(embedded_gateway, namespace):
    saver = CheckgateSaver(embedded_gateway.url, namespace=namespace)
    together = threading.Barrier(80)

    def work(name):
        together.wait(30)
        for _ in range(3):
            assert put_and_get(saver, name) == name
            with pytest.raises(InvalidRequestError):
                saver.get_tuple(thread("x" * 2000))

    with ThreadPoolExecutor(80) as pool:
        list(pool.map(work, names(80)))
    assert put_and_get(saver, "straggler") == "straggler"


async def test_a_failed_operation_fails_alone(front, namespace):
    saver = CheckgateSaver(front.url, namespace=namespace)
    before, failed, after = await asyncio.gather(
        *(aput_and_get(saver, name) for name in ("before", "x" * 2000, "after")), return_exceptions=True
    )
    assert len(front.batches[0]) == 3
    assert (before, type(failed), after) == ("before", InvalidRequestError, "after")


async def test_a_slow_operation_holds_up_nobody(postgres, redis, start):
    link = start(Proxy(postgres))
    gateway = start(Gateway(database=link.route(postgres.create_database()), redis=redis.url))
    saver = CheckgateSaver(gateway.url)
    for name in ("doomed", "busy"):
        await aput_and_get(saver, name)
    await asyncio.gather(saver.aget_tuple(thread("busy")), saver.aget_tuple(thread("busy")))

    link.freeze()
    # A delete waits for PostgreSQL.
    slow = asyncio.create_task(saver.adelete_thread("doomed"))
    assert await asyncio.create_task(aput_and_get(saver, "busy")) == "busy"
    assert await asyncio.to_thread(put_and_get, saver, "busy") == "busy"
    assert not slow.done()
    link.restore()
    await slow
    assert await saver.aget_tuple(thread("doomed")) is None


async def test_cancelled_calls_never_mix_up_the_answers_of_others(embedded_gateway, namespace):
    saver = CheckgateSaver(embedded_gateway.url, namespace=namespace)
    await asyncio.gather(*(aput_and_get(saver, name) for name in names(20)))
    dice = random.Random(7)
    for _ in range(50):
        reads = {name: asyncio.create_task(saver.aget_tuple(thread(name))) for name in names(20)}
        for name in dice.sample(names(20), 10):
            await asyncio.sleep(dice.choice([0, 0, 0.0001]))
            reads.pop(name).cancel()
        assert [values_of(await read)["name"] for read in reads.values()] == list(reads)


def test_one_saver_serves_many_loops_and_leaves_nothing_open(embedded_gateway, namespace):
    link = Proxy(embedded_gateway)
    threads_before = set(threading.enumerate())

    def open_sockets():
        return [c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == link.port]

    with link:
        saver = CheckgateSaver(link.route(embedded_gateway.url), namespace=namespace)
        with ThreadPoolExecutor(8) as pool:
            for run in (asyncio.run, uvloop.run):
                assert list(pool.map(run, [aput_and_get(saver, name) for name in names(16)])) == names(16)
            assert open_sockets() == []
            assert list(pool.map(put_and_get, [saver] * 64, names(64))) == names(64)
        assert open_sockets() != []
        del saver
        gc.collect()
        wait_until(lambda: not open_sockets(), "the sockets to close")
    wait_until(lambda: set(threading.enumerate()) <= threads_before, "the helper thread to end")


def test_forked_children_do_not_share_the_parents_connections(embedded_gateway, namespace):
    saver = CheckgateSaver(embedded_gateway.url, namespace=namespace)

    def work(prefix):
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda name: put_and_get(saver, name), names(60, prefix))) == names(60, prefix)
        assert asyncio.run(aput_and_get(saver, prefix)) == prefix

    work("before")
    children = [multiprocessing.get_context("fork").Process(target=work, args=[name]) for name in names(3, "child")]
    for child in children:
        child.start()
    work("parent")
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]


async def test_https_behind_a_path_prefix(embedded_gateway, namespace, start, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    front = start(Front(embedded_gateway, tls))

    wary = CheckgateSaver(front.url, namespace=namespace)
    for refused in (lambda: wary.get_tuple(thread()), lambda: next(wary.search_threads())):
        with pytest.raises(CheckgateError, match="untrusted_certificate"):
            refused()
    with pytest.raises(CheckgateError, match="untrusted_certificate"):
        await wary.aget_tuple(thread())

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    saver = CheckgateSaver(f"{front.url}/", namespace=namespace)
    state = {"document": random.Random(1).randbytes(2_000_000)}
    saver.put(*put_arguments(thread(), state))
    assert values_of(await saver.aget_tuple(thread())) == state
    assert await aput_and_get(saver, "small") == next(saver.follow("small")).values["name"]
    assert {found["thread_id"] for found in saver.search_threads()} == {"t", "small"}


def test_a_stream_that_is_cut_as_it_opens_is_reopened_after_a_pause(front, namespace, monkeypatch):
    pauses = []
    monkeypatch.setattr("checkgate._follow.time", types.SimpleNamespace(sleep=pauses.append))
    front.script = [CUT_STREAM] * 3
    assert next(CheckgateSaver(front.url, namespace=namespace).follow("t")).id is None
    assert len(pauses) == 3 and min(pauses) > 0


def test_a_proxys_outage_pages_are_retried(front, namespace, call):
    front.script = [(status, b"<h1>Try later</h1>") for status in (502, 503, 504)]
    assert call(CheckgateSaver(front.url, namespace=namespace), "get_tuple", thread()) is None
    assert len(front.batches) == 4


@pytest.mark.parametrize("answer", [(200, b"<h1>Welcome</h1>"), (200, b""), (404, b"{}"), (301, b"")])
def test_another_servers_answer_is_never_taken_for_an_empty_thread(front, call, answer):
    front.script = [answer]
    with pytest.raises(CheckgateError, match="check the URL"):
        call(CheckgateSaver(front.url), "get_tuple", thread())
    assert len(front.batches) == 1


@pytest.mark.parametrize("length", [0, 2, 6])
def test_an_answer_that_a_proxy_ends_early_is_asked_for_again(front, namespace, call, length):
    saver = CheckgateSaver(front.url, namespace=namespace)
    saver.put(*put_arguments(thread(), {"a": 1}))
    front.script = [length]
    assert values_of(call(saver, "get_tuple", thread())) == {"a": 1}
    assert len(front.batches) == 3


def test_a_write_whose_answer_was_lost_counts_once(gateway, namespace, start, call):
    front = start(Front(gateway))
    saver = CheckgateSaver(front.url, namespace=namespace)

    def unlucky(method, *arguments):
        front.script = [LOSE_ANSWER]
        return call(saver, method, *arguments)

    config = unlucky("put", *put_arguments(thread(), {"a": 1}))
    unlucky("put_writes", config, [("a", 2)], "task")
    unlucky("copy_thread", "t", "copy")
    assert len(front.batches) == 6
    for name in ("t", "copy"):
        [saved] = saver.list(thread(name))
        assert (values_of(saved), saved.pending_writes) == ({"a": 1}, [("task", "a", 2)])


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_a_gateway_that_stays_away_is_an_error_and_the_saver_recovers(embedded_gateway, namespace, start, call, fault):
    link = start(Proxy(embedded_gateway))
    saver = CheckgateSaver(link.route(embedded_gateway.url), namespace=namespace, retry_seconds=0.1, timeout=0.5)
    wait_until(lambda: put_and_get(saver, "t"), ignoring=UnavailableError)
    getattr(link, fault)()
    with pytest.raises(UnavailableError, match=link.address):
        call(saver, "get_tuple", thread())
    link.restore()
    saved = wait_until(lambda: call(saver, "get_tuple", thread()), ignoring=UnavailableError)
    assert values_of(saved) == {"name": "t"}


@pytest.mark.parametrize("mode", ["embedded", "hot"])
def test_runs_go_on_through_a_crash_and_restart(mode, postgres, redis, start):
    stores = {"database": postgres.create_database(), "redis": redis.url} if mode == "hot" else {}
    gateway = start(Gateway(**stores))
    halfway, crashed = threading.Barrier(3), threading.Event()

    def pause(state):
        halfway.wait(30)
        crashed.wait(30)
        return {"log": ["second"]}

    graph = chain(CheckgateSaver(gateway.url), first=logs("first"), second=pause)
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(graph.invoke, {}, thread("sync")),
            pool.submit(asyncio.run, graph.ainvoke({}, thread("async"))),
        ]
        halfway.wait(30)
        gateway.kill()
        crashed.set()
        gateway.start()
        assert [run.result() for run in runs] == [{"log": ["first", "second"]}] * 2
    two_steps(graph.checkpointer).invoke({}, thread("undisturbed"))
    assert history(graph, thread("sync")) == history(graph, thread("async")) == history(graph, thread("undisturbed"))
