"""Single saver calls with 2 KB values, and no graph."""

import asyncio
import time

from langgraph.checkpoint.base import empty_checkpoint

from ..bench import unique
from ..compare import PGBOUNCER, POSTGRES, VALKEY, Target, comparison, interleave
from ..peers import CheckgatePeer, PostgresPeer, every_peer
from ..report import number

PAGE = 20
LIST = f"list of {PAGE}"


class _Thread:
    """Each method makes one kind of call several times, and gives how many."""

    def __init__(self, saver, texts):
        self.saver = saver
        self.latest = {"configurable": {"thread_id": unique("thread"), "checkpoint_ns": ""}}
        self.values = [{"text": text} for text in texts]
        self.saved = []
        self.checkpoints = []
        version = None
        for value in self.values:
            version = saver.get_next_version(version, None)
            contents = {"channel_values": {"state": value}, "channel_versions": {"state": version}}
            self.checkpoints.append({**empty_checkpoint(), "v": 4, **contents})

    async def put(self):
        config = self.latest
        for step, checkpoint in enumerate(self.checkpoints):
            metadata = {"source": "loop", "step": step, "parents": {}}
            config = await self.saver.aput(config, checkpoint, metadata, checkpoint["channel_versions"])
            self.saved.append(config)
        return len(self.saved)

    async def get(self):
        for _ in self.values:
            found = await self.saver.aget_tuple(self.latest)
            assert found.checkpoint["channel_values"]["state"] == self.values[-1]
        return len(self.values)

    async def list(self):
        repeats = len(self.values) // 8
        for _ in range(repeats):
            page = [found async for found in self.saver.alist(self.latest, limit=PAGE)]
            assert [found.checkpoint["channel_values"]["state"] for found in page] == self.values[: -PAGE - 1 : -1]
        return repeats

    async def put_writes(self):
        for config, value in zip(self.saved, self.values, strict=True):
            await self.saver.aput_writes(config, [("state", value)], "task")
        return len(self.saved)

    async def check_writes(self):
        found = await self.saver.aget_tuple(self.latest)
        assert [tuple(write) for write in found.pending_writes] == [("task", "state", self.values[-1])]


async def _time_calls(peer, texts, callers):
    """Seconds a call, for each kind, with the threads shared out among the callers."""

    async def caller(method, threads):
        return sum([await method(thread) for thread in threads])

    async with peer.open() as saver:
        await asyncio.gather(*(_Thread(saver, own[:2]).put() for own in texts))
        threads = [_Thread(saver, own) for own in texts]
        results = {}
        methods = {"put": _Thread.put, "get": _Thread.get, LIST: _Thread.list, "put_writes": _Thread.put_writes}
        for name, method in methods.items():
            started = time.perf_counter()
            counts = await asyncio.gather(*(caller(method, threads[first::callers]) for first in range(callers)))
            results[name] = (time.perf_counter() - started) / sum(counts)
        for thread in threads:
            await thread.check_writes()
    return results


def _compare(bench, title, peers, callers, targets):
    threads = max(callers, bench.size(15, 1))
    texts = [[bench.prose(2048) for _ in range(bench.size(40, PAGE))] for _ in range(threads)]
    results = interleave(bench, peers, lambda peer: bench.run(_time_calls(peer, texts, callers)))
    return comparison(f"{title}: calls a second", results, lambda _: targets, lambda seconds: number(1 / seconds))


def calls(bench):
    """put, get, list and put_writes, from 50 callers and from one"""
    peers = every_peer(bench)
    callers = bench.size(50, 3)
    yield _compare(bench, f"{callers} callers", peers, callers, [Target(2)])
    yield _compare(bench, "One caller", peers, 1, [Target(2, (POSTGRES, PGBOUNCER)), Target(1, (VALKEY,))])


def write_through(bench):
    """the same calls from 50 callers, each write acknowledged by PostgreSQL"""
    bench.gateway.configure("default", consistency="write-through")
    probe = bench.gateway.http.post("/v1/namespaces/default/threads/probe/checkpoints", json={"values": {"a": 1}})
    assert probe.json()["durability"] == "durable"
    peers = [CheckgatePeer(bench.gateway), PostgresPeer(bench.postgres.create_database())]
    callers = bench.size(50, 3)
    yield _compare(bench, f"Write-through, {callers} callers", peers, callers, [Target(1)])
