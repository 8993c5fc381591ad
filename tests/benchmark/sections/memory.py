"""The gateway's memory: idle, and over a long run."""

import time

from harness import Gateway

from .. import wrk
from ..bench import drain
from ..report import Table, number, size, verdict


def memory(bench):
    """resident memory of an idle gateway"""
    gateways = {"Redis and PostgreSQL": bench.gateway, "Embedded": bench.start(Gateway())}
    for gateway in gateways.values():
        gateway.http.post("/v1/namespaces/default/threads/a/checkpoints", json={"values": {"a": 1}}).raise_for_status()
    time.sleep(bench.size(2, 0))
    table = Table("Memory, idle after one write", "Mode", "Resident", "Target")
    for mode, gateway in gateways.items():
        resident = gateway.resident_bytes
        table.add(mode, size(resident), verdict("under 60 MB", resident < 60e6))
    yield table


def soak(bench):
    """ten minutes of puts to threads that are left, expire and are deleted"""
    seconds, periods = bench.size((600, 10), (2, 2))
    bench.gateway.configure("default", ttl_seconds=15, retention_seconds=45)

    def sample():
        return bench.gateway.resident_bytes, bench.redis.client.info("memory")["used_memory"]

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
