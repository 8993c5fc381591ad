"""The gateway by itself: REST throughput, sync lag, the policy's cost and memory."""

import csv
import json
import subprocess
import time

import psutil

from checkgate import CheckgateSaver
from harness import ROOT, Gateway, Redis, checkgate, program

from .. import wrk
from ..bench import drain, resident_bytes, set_policy
from ..report import Table, duration, number, percentile, size, verdict

COLUMNS = ("Measure", "Result", "Target")


def rest(bench):
    """wrk beside redis-benchmark, and the sync's lag at half that rate"""
    sets = _redis_sets_a_second(bench)
    seconds = bench.size(15, 1)
    full = _checked_puts(bench, "full", seconds, every=0.25)
    half = _checked_puts(bench, "half", seconds, every=0.02, rate=full.rate / 2)
    share, worst_lag, lag = full.rate / sets, max(full.samples), percentile(half.samples, 0.99)

    table = Table(f"REST: 2 KB puts from {wrk.CONNECTIONS} connections for {seconds} s", *COLUMNS)
    table.add("`redis-benchmark` SETs a second", number(sets), "")
    table.add("Puts a second", f"{number(full.rate)}, or {share:.1%} of that", verdict("12%", share >= 0.12))
    table.add("Latency, p99", duration(full.p99), verdict("under 20 ms", full.p99 < 0.020))
    table.add("Sync lag, worst", duration(worst_lag), verdict("keeps up, within 1 s", worst_lag < 1))
    table.add(f"Sync lag at {number(half.rate)} puts a second, p99", duration(lag), verdict("under 250 ms", lag < 0.25))
    yield table


def _redis_sets_a_second(bench):
    with Redis() as server:
        command = [program("redis-benchmark"), "-p", server.port, "-t", "set", "-d", wrk.VALUE_BYTES, "-r", 5000]
        command += ["-c", wrk.CONNECTIONS, "-n", bench.size(200_000, 2000), "--csv"]
        output = subprocess.check_output(list(map(str, command)), text=True)
    return float(next(csv.DictReader(output.splitlines()))["rps"])


def _checked_puts(bench, namespace, seconds, every, rate=None):
    """Its samples are the age of the oldest write that SQL lacks."""
    result = wrk.post(bench, namespace, seconds, lambda: bench.gateway.status()["lag_ms"] / 1000, every, rate=rate)
    drain(bench.gateway)
    stored = sum(
        thread["checkpoints"] for thread in CheckgateSaver(bench.gateway.url, namespace=namespace).search_threads()
    )
    # wrk does not count the requests that were in flight when it stopped.
    assert result.puts <= stored <= result.puts + wrk.CONNECTIONS, f"{result.puts} acknowledged, {stored} stored"
    return result


def policy(bench):
    """the default policy's share of a write"""
    timed = checkgate("policy", "bench", ROOT / "policies/wasm/default.wasm", check=True)
    decision = json.loads(timed.stdout)["microseconds"] / 1e6
    process = psutil.Process(bench.gateway.process.pid)
    before = sum(process.cpu_times()[:2])
    result = wrk.post(bench, "default", bench.size(3, 1), lambda: None, 0.1)
    drain(bench.gateway)
    write = (sum(process.cpu_times()[:2]) - before) / result.puts

    table = Table("The policy's share of a write", *COLUMNS)
    table.add("One decision of the default policy", duration(decision), "")
    table.add("The gateway's processor time for one 2 KB put, flat out", duration(write), "")
    table.add("Share", f"{decision / write:.1%}", verdict("under 10%", decision / write < 0.1))
    yield table


def memory(bench):
    """resident memory of an idle gateway"""
    gateways = {"Redis and PostgreSQL": bench.gateway, "Embedded": bench.start(Gateway())}
    for gateway in gateways.values():
        gateway.http.post("/v1/namespaces/default/threads/a/checkpoints", json={"values": {"a": 1}}).raise_for_status()
    time.sleep(bench.size(2, 0))
    table = Table("Memory, idle after one write", "Mode", "Resident", "Target")
    for mode, gateway in gateways.items():
        resident = resident_bytes(gateway)
        table.add(mode, size(resident), verdict("under 60 MB", resident < 60e6))
    yield table


def soak(bench):
    """ten minutes of puts to threads that are left, expire and are deleted"""
    seconds, periods = bench.size((600, 10), (2, 2))
    set_policy(bench.gateway, "default", ttl_seconds=15, retention_seconds=45)

    def sample():
        return resident_bytes(bench.gateway), bench.redis.client.info("memory")["used_memory"]

    result = wrk.post(bench, "default", seconds, sample, bench.size(1, 0.1), rate=2000, puts_per_thread=5)
    drain(bench.gateway)
    length = len(result.samples) // periods
    peaks = [
        [max(column) for column in zip(*result.samples[period * length :][:length], strict=True)]
        for period in range(periods)
    ]
    title = f"Soak: {number(result.rate)} puts a second, five to a thread; TTL 15 s, retention 45 s"
    table = Table(title, "Until", "Gateway, peak resident", "Redis, peak")
    for period, (gateway, redis) in enumerate(peaks, 1):
        table.add(f"{seconds * period // periods} s", size(gateway), size(redis))
    # The first periods fill the caches.
    growth = [last / settled - 1 for last, settled in zip(peaks[-1], peaks[periods // 3], strict=True)]
    label = f"Growth since {seconds * (periods // 3 + 1) // periods} s"
    table.add(label, *(f"{share:+.1%}; {verdict('under 10%', share < 0.1)}" for share in growth))
    yield table
