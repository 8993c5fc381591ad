"""The main job from end to end: 50 users, a live stream, a policy swap, and a restart that loses Redis."""

import asyncio
import contextlib
import json
import subprocess
import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from checkgate import CheckgateSaver
from harness import ROOT, Gateway, Redis, program, sql, wait_until
from support_chat import QUESTION, REFUND, approve_refund, ask, build_graph, thread

USERS = range(50)
NAMESPACE = "/v1/namespaces/default"


@contextlib.contextmanager
def connections_counted(database):
    """Yields a list that fills with samples of how many connections the gateway holds."""
    query = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'checkgate'"
    )
    counts, done = [], threading.Event()

    def sample():
        while database and not done.wait(0.05):
            counts.append(sql(database, query)[0][0])

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield counts
    finally:
        done.set()
        sampler.join()


@contextlib.contextmanager
def curl(url, output):
    """Yields a function that gives the `(name, data)` of each event so far."""

    def events():
        blocks = output.read_text().split("\n\n")[:-1]
        fields = [dict(line.split(":", 1) for line in block.split("\n") if line) for block in blocks]
        return [(each["event"].strip(), json.loads(each["data"])) for each in fields if "event" in each]

    with (
        output.open("w") as file,
        subprocess.Popen([program("curl"), "-sN", "--noproxy", "*", url], stdout=file) as run,
    ):
        try:
            wait_until(events, "the snapshot")
            yield events
        finally:
            run.terminate()


async def two_turns(graph, user):
    await ask(graph, user, QUESTION)
    await ask(graph, user, REFUND)


async def outline(graph, user):
    """Every checkpoint's values and writes, without the ids that differ from run to run."""

    def plain(channel, value):
        if channel == "messages":
            return [message.content for message in value]
        return None if channel in ("__start__", "__interrupt__") else value

    return [
        (
            {channel: plain(channel, value) for channel, value in saved.checkpoint["channel_values"].items()},
            [(channel, plain(channel, value)) for _, channel, value in saved.pending_writes],
        )
        async for saved in graph.checkpointer.alist(thread(user))
    ]


def test_the_graph_has_17_nodes():
    assert len(build_graph(None).builder.nodes) == 17


@pytest.mark.parametrize("mode", ["embedded", "hot"])
async def test_fifty_users_through_a_policy_swap_and_the_loss_of_redis(mode, postgres, start, tmp_path):
    redis, database = (start(Redis()), postgres.create_database()) if mode == "hot" else (None, None)
    gateway = start(Gateway(database=database, redis=redis and redis.url))
    graph = build_graph(CheckgateSaver(gateway.url))
    reference = build_graph(InMemorySaver())
    await two_turns(reference, 0)
    expected = await outline(reference, 0)

    def durability():
        probe = gateway.http.post(f"{NAMESPACE}/threads/probe/checkpoints", json={"values": {}})
        return probe.json()["durability"]

    with connections_counted(database) as counts:
        assert durability() == ("hot" if redis else "durable")
        with curl(f"{gateway.url}{NAMESPACE}/threads/user-0/events", tmp_path / "events") as events:
            runs = asyncio.gather(*(two_turns(graph, user) for user in USERS))
            while len(events()) < 5:
                await asyncio.sleep(0)
            strict = (ROOT / "policies/wasm/strict.wasm").read_bytes()
            # This blocks the loop, so the swap lands while every user is in mid-run.
            gateway.http.put(f"{NAMESPACE}/policy", content=strict).raise_for_status()
            assert durability() == "durable" and not runs.done()
            await runs

            ids = [saved.checkpoint["id"] async for saved in graph.checkpointer.alist(thread(0))][::-1]
            wait_until(lambda: [data["id"] for name, data in events() if name == "checkpoint"] == ids, "every event")
            wait_until(lambda: [name for name, _ in events()].count("interrupt") == 1, "the interrupt")

        wait_until(lambda: gateway.status()["backlog"] == 0, "the sync")
        assert gateway.stop() == 0
        if redis:
            redis.client.flushall()
        gateway.start()

        assert await asyncio.gather(*(outline(graph, user) for user in USERS)) == [expected] * len(USERS)
        assert len(list(graph.checkpointer.search_threads(status="interrupted"))) == len(USERS)
        states = await asyncio.gather(*(approve_refund(graph, user) for user in USERS))
        assert {(len(state["messages"]), state["turns"], state["approved"]) for state in states} == {(4, 2, True)}
    assert not database or 1 <= max(counts) <= 5
