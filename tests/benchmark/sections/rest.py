"""The gateway by itself: REST throughput and sync lag."""

import csv
import subprocess

from checkgate import CheckgateSaver
from harness import Redis, program

from .. import wrk
from ..bench import drain
from ..report import MEASURES, Table, duration, number, percentile, verdict


def rest(bench):
    """wrk beside redis-benchmark, and the sync's lag at half that rate"""
    sets = _redis_sets_a_second(bench)
    seconds = bench.size(15, 1)
    full = _checked_puts(bench, "full", seconds, every=0.25)
    half = _checked_puts(bench, "half", seconds, every=0.02, rate=full.rate / 2)
    share, worst_lag, lag = full.rate / sets, max(full.samples), percentile(half.samples, 0.99)

    table = Table(f"REST: 2 KB puts from {wrk.CONNECTIONS} connections for {seconds} s", *MEASURES)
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
