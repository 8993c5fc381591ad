"""What a policy costs, and how soon a new one is in force."""

import contextlib
import itertools
import json
import statistics
import time

import psutil

from harness import checkgate, wait_until
from policies.modules import SHIPPED, Tenant, shipped

from .. import direct, wrk
from ..bench import drain
from ..report import MEASURES, Table, duration, verdict

# The durability with which each of these policies has a write acknowledged.
DURABILITIES = {"strict": "durable", "adaptive": "hot"}
PAUSE_STEP_SECONDS = 0.02


def policy(bench):
    """the default policy's share of a write, and how soon an upload reaches another gateway"""
    yield _share_of_a_write(bench)
    yield _swaps(bench)


def _share_of_a_write(bench):
    timed = checkgate("policy", "bench", SHIPPED / "default.wasm", check=True)
    decision = json.loads(timed.stdout)["microseconds"] / 1e6
    process = psutil.Process(bench.gateway.process.pid)
    before = sum(process.cpu_times()[:2])
    result = wrk.post(bench, "default", bench.size(3, 1), lambda: None, 0.1)
    drain(bench.gateway)
    write = (sum(process.cpu_times()[:2]) - before) / result.puts

    table = Table("The policy's share of a write", *MEASURES)
    table.add("One decision of the default policy", duration(decision), "")
    table.add("The gateway's processor time for one 2 KB put, flat out", duration(write), "")
    table.add("Share", f"{decision / write:.1%}", verdict("under 10%", decision / write < 0.1))
    return table


def _swaps(bench):
    uploader, delays = Tenant(bench.gateway, "swaps"), []
    with contextlib.closing(direct.Caller(bench.replica, uploader.name)) as caller:

        def durability():
            return json.loads(caller.request("POST", "/threads/t/checkpoints", '{"values": {"a": 1}}'))["durability"]

        for swap, (name, expected) in zip(range(bench.size(10, 2)), itertools.cycle(DURABILITIES.items())):
            assert durability() != expected
            # Pauses of different lengths keep the uploads out of step with the other gateway's looks at SQL.
            time.sleep(swap * PAUSE_STEP_SECONDS)
            uploader.install(_unseen(shipped(name), swap))
            acknowledged = time.perf_counter()
            wait_until(lambda expected=expected: durability() == expected, "the swap to arrive", interval=0.002)
            delays.append(time.perf_counter() - acknowledged)

    table = Table(f"From a policy's upload until another gateway decides by it, in {len(delays)} swaps", *MEASURES)
    table.add("Median", duration(statistics.median(delays)), "")
    table.add("Worst", duration(max(delays)), verdict("under 1 s", max(delays) < 1))
    return table


def _unseen(module, number):
    """An empty custom section gives the module a new digest, so that each gateway has to compile it."""
    name = str(number).encode()
    return module + bytes([0, 1 + len(name), len(name)]) + name
