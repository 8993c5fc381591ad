"""Searching for threads and following one."""

import asyncio
import contextlib
import copy
import dataclasses
import datetime
import random

import pytest
from langgraph.types import Command

from checkgate import CheckgateSaver, InvalidRequestError, ThreadState
from harness import Gateway
from python.graphs import asking, chain, put_arguments, thread, two_steps


def ids(threads):
    return [found["thread_id"] for found in threads]


async def test_search_by_status_metadata_and_change(saver):
    asking(saver).invoke({}, thread("waiting", user="ada"))
    two_steps(saver).invoke({}, thread("done", user="ada"))
    await asyncio.sleep(0.01)
    between = datetime.datetime.now(datetime.UTC)
    await asyncio.sleep(0.01)
    two_steps(saver).invoke({}, thread("other", user="bob"))

    assert ids(saver.search_threads()) == ["other", "done", "waiting"]
    assert ids(saver.search_threads(status="interrupted")) == ["waiting"]
    assert ids(saver.search_threads(changed_since=between)) == ["other"]
    assert ids([found async for found in saver.asearch_threads(metadata={"user": "ada"}, limit=1)]) == ["done"]
    with pytest.raises(InvalidRequestError, match="interrupted"):
        next(saver.search_threads(status="paused"))


async def test_search_walks_every_page(saver):
    names = [f"t{n}" for n in range(120)]
    await asyncio.gather(*(saver.aput(*put_arguments(thread(name), {})) for name in names))
    assert sorted(ids(saver.search_threads())) == sorted(names)
    assert len([found async for found in saver.asearch_threads(limit=110)]) == 110


def as_rest_gives(latest):
    return ThreadState(**{field.name: latest[field.name] for field in dataclasses.fields(ThreadState)})


def reach(states, expected):
    """Reads up to the expected state, and returns every state on the way with a copy made on arrival."""
    seen = []
    for state in states:
        seen.append((state, copy.deepcopy(state)))
        if state == expected:
            return seen


@pytest.mark.timeout(60)
def test_a_follower_sees_a_run_its_interrupt_and_its_deletion(saver, rest):
    graph = asking(saver)
    with contextlib.closing(saver.follow("t")) as states:
        assert next(states) == ThreadState()
        graph.invoke({"note": "a\u2028b\x85c\nd"}, thread())
        waiting = as_rest_gives(rest("GET", "threads/t/checkpoints/latest"))
        seen = reach(states, waiting)
        assert [write["value"][0]["value"] for write in waiting.interrupts] == ["may I?"]

        graph.invoke(Command(resume="yes"), thread())
        seen += reach(states, as_rest_gives(rest("GET", "threads/t/checkpoints/latest")))
        assert (seen[-1][0].values["log"], seen[-1][0].interrupts) == (["first", "yes"], [])
        assert all(state == on_arrival for state, on_arrival in seen)

        saver.delete_thread("t")
        assert reach(states, ThreadState())


def random_json(dice, depth=3):
    kind = dice.choice(["scalar", "list", "map"]) if depth else "scalar"
    if kind == "list":
        return [random_json(dice, depth - 1) for _ in range(dice.randrange(4))]
    if kind == "map":
        return {
            key: random_json(dice, depth - 1) for key in dice.sample(["", "0", "-", "a/b", "~1"], dice.randrange(4))
        }
    return dice.choice([None, 1, "text"])


@pytest.mark.timeout(60)
def test_a_follower_keeps_up_with_random_edits_and_side_branches(saver, rest):
    dice = random.Random(3)
    with contextlib.closing(saver.follow("t")) as states:
        next(states)
        root = rest("POST", "threads/t/checkpoints", json={"values": {}})["id"]
        for step in range(60):
            edit = {"values": {dice.choice(["a/~", "b"]): random_json(dice)}}
            rest("POST", "threads/t/checkpoints", json=edit)
            if step % 5 == 4:
                rest(
                    "POST", "threads/t/checkpoints", json={"values": {"side": 1}, "id": f"0-{step}", "parent_id": root}
                )
            expected = as_rest_gives(rest("GET", "threads/t/checkpoints/latest"))
            assert next(state for state in states if state.id == expected.id) == expected


@pytest.mark.parametrize("name", ["..", "a/b?c#d %2F"])
def test_any_thread_id_and_a_subgraph_can_be_followed(saver, name):
    graph = chain(saver, inner=asking(None))
    graph.invoke({"log": ["outer"]}, thread(name))
    inner_ns = graph.get_state(thread(name)).tasks[0].state["configurable"]["checkpoint_ns"]
    assert next(saver.follow(name)).values == {"log": ["outer"]}
    assert next(saver.follow(name, checkpoint_ns=inner_ns)).values == {"log": ["outer", "first"]}


@pytest.mark.timeout(60)
async def test_followers_miss_nothing_across_a_crash(start):
    gateway = start(Gateway())
    saver = CheckgateSaver(gateway.url)

    def post(n):
        gateway.http.post("/v1/namespaces/default/threads/t/checkpoints", json={"values": {"n": n}}).raise_for_status()

    post(0)
    with contextlib.closing(saver.follow("t")) as states:
        async with contextlib.aclosing(saver.afollow("t")) as astates:
            assert next(states).values == (await anext(astates)).values == {"n": 0}
            post(1)
            gateway.kill()
            gateway.start()
            post(2)
            post(3)
            assert [next(states).values["n"] for _ in range(3)] == [1, 2, 3]
            assert [(await anext(astates)).values["n"] for _ in range(3)] == [1, 2, 3]
