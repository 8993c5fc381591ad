"""Runs a load through the async Python API, the sync one or Node, and gives its checked time."""

import asyncio
import dataclasses
import gc
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import program

from .bench import unique


def configs(load):
    return [{"configurable": {"thread_id": unique("thread")}} for _ in load.conversations]


def check(load, result, stored):
    assert len(result[load.channel]) == load.items, f"{load.name}: a run lost its earlier state"
    assert stored == result, f"{load.name}: the stored state is not the one that the run ended with"


async def play(graph, load, threads):
    async def converse(turns, config):
        for said in turns:
            result = await graph.ainvoke(load.input(said), config)
        return result

    # Unlike a plain gather, this leaves nothing running when one conversation fails.
    results = await asyncio.gather(*map(converse, load.conversations, threads), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


async def play_checked(graph, load, threads):
    gc.collect()
    started = time.perf_counter()
    results = await play(graph, load, threads)
    seconds = time.perf_counter() - started
    for result, config in zip(results, threads, strict=True):
        check(load, result, (await graph.aget_state(config)).values)
    return seconds


def run_async(bench, peer, load):
    async def trial():
        async with peer.open() as saver:
            graph = load.build(saver, asynchronous=True)
            await play(graph, load.warm_up(), configs(load))
            peer.settle()
            return await play_checked(graph, load, configs(load))

    try:
        return bench.run(trial())
    except peer.known_failures as error:
        print(f"[{peer.name} fails {load.name!r}: {error}]", file=sys.stderr)
        return None


def run_sync(_bench, peer, load):
    def converse(turns, config):
        for said in turns:
            result = graph.invoke(load.input(said), config)
        return result

    with peer.open_sync() as saver, ThreadPoolExecutor(len(load.conversations)) as workers:
        graph = load.build(saver, asynchronous=False)
        list(workers.map(converse, load.warm_up().conversations, configs(load)))
        peer.settle()
        threads = configs(load)
        gc.collect()
        started = time.perf_counter()
        results = list(workers.map(converse, load.conversations, threads))
        seconds = time.perf_counter() - started
        for result, config in zip(results, threads, strict=True):
            check(load, result, graph.get_state(config).values)
    return seconds


class Node(subprocess.Popen):
    """One process for all of a peer's rounds, so that they run on compiled code, as a server's do."""

    def __init__(self, peer):
        script = Path(__file__).with_name("runner.mjs")
        command = [program("node"), script, peer.name, peer.url or ""]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.peer = peer

    def run(self, load):
        self._play(load.warm_up(), checked=False)
        self.peer.settle()
        return self._play(load, checked=True)

    def _play(self, load, checked):
        print(json.dumps({**dataclasses.asdict(load), "checked": checked}), file=self.stdin, flush=True)
        answer = self.stdout.readline()
        assert answer, f"Node failed {load.name!r} on {self.peer.name}"
        return float(answer)
