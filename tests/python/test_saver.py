"""What the saver promises beyond the outside suites."""

import math
import random
import uuid

import pytest
from langgraph.types import Command, Send

from checkgate import (
    AccessError,
    CheckgateSaver,
    InvalidRequestError,
    PolicyRejectedError,
    ThreadDeletedError,
    ThreadExistsError,
)
from harness import Gateway
from python.front import Front
from python.graphs import asking, chain, history, put_arguments, thread, two_steps, values_of


@pytest.mark.parametrize("config", [{}, {"configurable": {}}, thread(None), thread("")])
async def test_a_missing_thread_id_is_a_clear_error(embedded_gateway, config):
    saver = CheckgateSaver(embedded_gateway.url)
    calls = [
        lambda: saver.get_tuple(config),
        lambda: list(saver.list(config)),
        lambda: saver.put(*put_arguments(config, {})),
        lambda: saver.put_writes(config, [], "task"),
        lambda: saver.delete_thread(""),
        lambda: saver.follow(""),
        lambda: two_steps(saver).invoke({}, thread("")),
    ]
    for call in calls:
        with pytest.raises(InvalidRequestError, match="thread_id is missing or empty"):
            call()
    with pytest.raises(InvalidRequestError, match="thread_id is missing or empty"):
        await saver.aget_tuple(config)


@pytest.mark.parametrize("thread_id", [0, 42, uuid.UUID(int=1), "a/b?c#d %2F", "..", "ü\x00🙂", "x" * 1024])
def test_any_thread_id_names_one_thread(saver, thread_id):
    graph = two_steps(saver)
    graph.invoke({}, thread(thread_id))
    assert graph.get_state(thread(str(thread_id))).values == {"log": ["first", "second"]}
    saver.delete_thread(thread_id)
    assert saver.get_tuple(thread(thread_id)) is None


def test_bad_calls_are_refused_and_store_nothing(saver):
    two_steps(saver).invoke({}, thread("1"))
    refused = {
        "limit is 1024": lambda: saver.put(*put_arguments(thread("x" * 1025), {})),
        "cannot be sent": lambda: saver.put(*put_arguments(thread("\ud800"), {})),
        "checkpoint_id": lambda: saver.put_writes(thread(), [("a", 1)], "task"),
        "list of ids": lambda: saver.prune("12", strategy="delete"),
        "strategy": lambda: saver.prune(["1"], strategy="keep_last"),
        "128 MiB": lambda: saver.put(*put_arguments(thread(), {"huge": bytes(128 << 20)})),
    }
    for message, call in refused.items():
        with pytest.raises(InvalidRequestError, match=message):
            call()
    assert [saved.config["configurable"]["thread_id"] for saved in saver.list(None)] == ["1"] * 4


async def test_a_20_mb_state(saver):
    state = {"document": random.Random(1).randbytes(20_000_000)}
    saver.put(*put_arguments(thread("sync"), state))
    await saver.aput(*put_arguments(thread("async"), state))
    assert values_of(saver.get_tuple(thread("async"))) == state
    assert values_of(await saver.aget_tuple(thread("sync"))) == state


async def test_a_long_list_comes_in_pages(gateway, namespace, saver, start):
    config, ids = thread(), []
    for step in range(230):
        config = await saver.aput(*put_arguments(config, {}, {"step": step, "even": step % 2 == 0}))
        ids.insert(0, config["configurable"]["checkpoint_id"])

    front = start(Front(gateway))
    reader = CheckgateSaver(front.url, namespace=namespace)
    listing = reader.list(thread())
    assert (next(listing).checkpoint["id"], len(front.batches)) == (ids[0], 1)
    assert [saved.checkpoint["id"] for saved in listing] == ids[1:]
    assert len(front.batches) == 3

    before = thread(checkpoint_id=ids[5])
    found = saver.alist(None, filter={"even": True}, before=before, limit=105)
    assert [saved.checkpoint["id"] async for saved in found] == ids[7::2][:105]
    assert list(saver.list(thread(), limit=0)) == []


async def test_the_whole_state_is_sent_when_the_gateway_lacks_the_parent(saver):
    state = {"changed": 1, "unchanged": 2}
    for name in ("sync", "async"):
        config, checkpoint, metadata, versions = put_arguments(thread(name, checkpoint_id="elsewhere"), state)
        arguments = config, checkpoint, metadata, {"changed": versions["changed"]}
        saver.put(*arguments) if name == "sync" else await saver.aput(*arguments)
        assert values_of(saver.get_tuple(thread(name))) == state


def test_an_old_checkpoint_gets_its_parents_sends(saver):
    parent = saver.put(*put_arguments(thread(), {}, v=3))
    saver.put_writes(parent, [("__pregel_tasks", Send("b", 2))], "task-2")
    saver.put_writes(parent, [("__pregel_tasks", Send("a", 1)), ("other", 0)], "task-1")
    saver.put(*put_arguments(parent, {"x": 1}, v=3))
    for saved in (saver.get_tuple(thread()), next(saver.list(thread()))):
        assert values_of(saved) == {"x": 1, "__pregel_tasks": [Send("a", 1), Send("b", 2)]}
        assert saved.checkpoint["channel_versions"]["__pregel_tasks"] == saved.checkpoint["channel_versions"]["x"]


def test_versions_rise_keep_their_type_and_ignore_the_global_seed():
    saver = CheckgateSaver("http://127.0.0.1")

    def after_seeding(current):
        random.seed(1)
        return saver.get_next_version(current, None)

    for current in (0, 7, 7.5, f"{9:032}.0.4417"):
        following = after_seeding(current)
        assert type(following) is type(current) and following > current
    for current in (None, 7.5, f"{9:032}.0.4417"):
        assert after_seeding(current) != after_seeding(current)


def test_forks_of_a_thread_with_integer_versions_keep_their_own_values(saver):
    root = saver.put(*put_arguments(thread(), {"log": ["imported"]}, {"step": 0}, channel_versions={"log": 1}))
    graph = two_steps(saver)
    heads = {}
    for word in ("left", "right"):
        graph.invoke({"log": [word]}, root)
        heads[word] = graph.get_state(thread()).config
    for word, head in heads.items():
        copied = graph.update_state(head, None, as_node="__copy__")
        for config in (head, copied):
            assert graph.get_state(config).values == {"log": ["imported", word, "first", "second"]}


def test_deleting_a_run_leaves_later_runs_whole(saver):
    graph = two_steps(saver)
    runs = [uuid.uuid4(), uuid.uuid4()]
    graph.invoke({"note": "from the first run"}, thread(run_id=str(runs[0])))
    state = graph.invoke({}, thread(run_id=str(runs[1])))
    saver.delete_for_runs(runs[:1])
    assert {saved.metadata["run_id"] for saved in saver.list(thread())} == {str(runs[1])}
    assert graph.get_state(thread()).values == state


def test_a_copy_resumes_on_its_own_and_never_overwrites(saver):
    graph = asking(saver)
    graph.invoke({}, thread())
    graph.invoke({}, thread("taken"))
    saver.copy_thread("t", "copy")
    assert graph.invoke(Command(resume="yes"), thread("copy")) == {"log": ["first", "yes"]}
    assert graph.get_state(thread()).next == ("ask",)
    before = history(graph, thread("taken"))
    with pytest.raises(ThreadExistsError):
        saver.copy_thread("copy", "taken")
    assert history(graph, thread("taken")) == before


def test_a_run_cannot_bring_back_a_thread_deleted_under_it(saver):
    graph = chain(saver, erase=lambda state: saver.delete_thread("t"))
    with pytest.raises(ThreadDeletedError):
        graph.invoke({"note": "private"}, thread(), durability="sync")
    assert list(saver.list(thread())) == []
    assert two_steps(saver).invoke({}, thread()) == {"log": ["first", "second"]}


def test_a_policys_refusal_gives_its_reason(saver, rest):
    rest("PUT", "policy/settings", json={"reject": "closed for the night"})
    with pytest.raises(PolicyRejectedError, match="closed for the night"):
        two_steps(saver).invoke({}, thread())


async def test_a_token_is_sent_and_a_wrong_one_is_an_access_error(start):
    gateway = start(Gateway(secret="s" * 32))
    saver = CheckgateSaver(gateway.url, token=f"{gateway.secret}\n")
    assert two_steps(saver).invoke({}, thread()) == next(saver.follow("t")).values
    stranger = CheckgateSaver(gateway.url, token="wrong")
    large = put_arguments(thread(), {"document": bytes(20_000_000)})
    for call in (
        lambda: stranger.put(*large),
        lambda: next(stranger.follow("t")),
        lambda: next(stranger.search_threads()),
    ):
        with pytest.raises(AccessError):
            call()
    with pytest.raises(AccessError):
        await stranger.aget_tuple(thread())


@pytest.mark.parametrize("url", ["localhost:7411", "postgres://127.0.0.1/db", "http://", "http://ada:pw@127.0.0.1"])
def test_a_wrong_kind_of_url_is_refused_at_once(url):
    with pytest.raises(ValueError, match="the gateway's URL"):
        CheckgateSaver(url)


@pytest.mark.parametrize(
    ("option", "value"),
    [("namespace", ""), ("timeout", 0), ("timeout", math.inf), ("retry_seconds", -1), ("retry_seconds", math.nan)],
)
def test_a_bad_option_is_refused_at_once(option, value):
    with pytest.raises(InvalidRequestError, match=option):
        CheckgateSaver("http://127.0.0.1:7411", **{option: value})
