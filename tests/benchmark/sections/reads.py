"""Reads of long threads, hot and cold."""

import contextlib
import functools

import ormsgpack

from checkgate import CheckgateSaver

from .. import direct, loads
from ..bench import drain, make_cold
from ..report import Table, duration, times, verdict
from ..runners import play_checked

WARM_UPS = 8


def _copies(bench, thread, count, label="copy"):
    names = [f"{thread}-{label}-{number}" for number in range(count)]
    direct.fill(bench.gateway, "default", ({"copy": {"thread": thread, "target": name}} for name in names))
    return names


@contextlib.contextmanager
def _cold_caller(bench, expected_misses):
    """Threads are cold, but the gateway's connections and statements are warm."""
    warm_ups = [f"warm-up-{number}" for number in range(WARM_UPS)]
    direct.fill(bench.gateway, "default", (direct.put(thread, 0, {"a": 1}) for thread in warm_ups))
    drain(bench.gateway)
    make_cold(bench.gateway, bench.redis)
    with contextlib.closing(direct.Caller(bench.gateway, "default")) as caller:
        for thread in warm_ups:
            caller.call({"get": {"thread": thread}})
        before = bench.gateway.status()["misses"]
        yield caller
        misses = bench.gateway.status()["misses"] - before
        assert misses == expected_misses, f"{misses} reads went to SQL, not {expected_misses}"


def cold(bench):
    """the latest state of the 200-turn chat, from SQL and from Redis"""
    load = loads.chat(bench)
    graph = load.build(CheckgateSaver(bench.gateway.url), asynchronous=True)
    bench.run(play_checked(graph, load, [{"configurable": {"thread_id": "chat"}}]))
    [original] = bench.gateway.perform("default", [{"get": {"thread": "chat"}}])
    threads = _copies(bench, "chat", bench.size(15, 2))

    with _cold_caller(bench, len(threads)) as caller:

        def read(thread):
            assert caller.call({"get": {"thread": thread}})["values"] == original["values"]

        from_sql, from_redis = caller.median(read, threads), caller.median(read, threads)
    table = Table(f"Reading the latest state of {load.name.lower()}", "Thread", "Median", "Target")
    table.add("Cold", duration(from_sql), verdict("under 10 ms", from_sql < 0.010))
    table.add("Hot", duration(from_redis), "")
    yield table


def history(bench):
    """the latest checkpoint of a thread of 10 and of 10,000, hot and cold"""
    lengths = (10, bench.size(10_000, 100))
    samples = bench.size(5, 1)
    reads = {"Latest": _get, "`list(limit=1)`": _list_one}
    cases = []
    for length in lengths:
        thread, texts = f"length-{length}", [bench.prose(200) for _ in range(length)]
        direct.fill(bench.gateway, "default", (direct.put(thread, step, {"state": t}) for step, t in enumerate(texts)))
        cases += [(name, texts[-1], _copies(bench, thread, samples, read.__name__)) for name, read in reads.items()]

    rows = {}
    with _cold_caller(bench, samples * len(cases)) as caller:
        for name, last_text, threads in cases:
            read = functools.partial(_check, reads[name], caller, last_text)
            rows.setdefault(f"{name}, cold", []).append(caller.median(read, threads))
            rows.setdefault(f"{name}, hot", []).append(caller.median(read, threads * 20))
    columns = (f"At {length:,} checkpoints" for length in lengths)
    table = Table("Reads of a short and a long thread", "Read", *columns, "Growth", "Target")
    for row, (short, long) in rows.items():
        table.add(row, duration(short), duration(long), times(long / short), verdict("under 2x", long / short < 2))
    yield table


def _get(caller, thread):
    return caller.call({"get": {"thread": thread}})


def _list_one(caller, thread):
    [found] = caller.call({"list": {"thread": thread, "ns": "", "limit": 1}})["items"]
    return found


def _check(read, caller, text, thread):
    assert ormsgpack.unpackb(read(caller, thread)["values"]["state"][1]) == text
