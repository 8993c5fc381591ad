"""Transcript and delta channels: each scenario must leave what it leaves in InMemorySaver."""

import contextvars
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import TranscriptConflictError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import _TranscriptEntry, _TranscriptRef, _TranscriptWrite
from langgraph.types import Overwrite

from python.graphs import chain, history, logs, put_arguments, thread, values_of


class Chat(TypedDict):
    messages: Annotated[list, TranscriptChannel]


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


class DeltaLog(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=7)]


def echo(state):
    last = state["messages"][-1]
    return {"messages": [AIMessage(f"re: {last.content}", id=f"re-{last.id}")]}


def say(text):
    return {"messages": [HumanMessage(text, id=text)]}


def chat(saver, *texts):
    graph = chain(saver, Chat, echo=echo)
    for text in texts:
        graph.invoke(say(text), thread())
    return graph


def delta_log(saver, turns, durability="async"):
    graph = chain(saver, DeltaLog, first=logs("first"), second=logs("second"))
    for turn in range(turns):
        graph.invoke({"log": [turn]}, thread(), durability=durability)
    return graph


def append(saver):
    return chat(saver, "a", "b", "c")


def edit_and_remove(saver):
    graph = chat(saver, "a", "b")
    graph.update_state(thread(), {"messages": [HumanMessage("edited", id="b")]})
    graph.invoke({"messages": [RemoveMessage("a"), HumanMessage("c", id="c")]}, thread())
    return graph


def fork(saver):
    graph = chat(saver, "a")
    after_a = graph.get_state(thread()).config
    graph.invoke(say("b"), thread())
    graph.invoke(say("c"), after_a)
    return graph


def conflict(saver):
    """A second run finishes between the first one's read and its append."""

    def overtaken(state):
        rival.invoke(say("rival"), thread())
        return echo(state)

    rival = chat(saver, "a")
    graph = chain(saver, Chat, echo=lambda state: in_new_context(overtaken, state))
    graph.invoke(say("slow"), thread(), durability="exit")
    return graph


def in_new_context(function, *arguments):
    """In a node's own context, LangGraph would take another graph for a subgraph."""
    return contextvars.Context().run(function, *arguments)


def delta_fork(saver):
    graph = delta_log(saver, 2)
    middle = graph.get_state(thread()).config
    graph.invoke({"log": ["abandoned"]}, thread())
    graph.invoke({"log": ["kept"]}, middle)
    graph.update_state(thread(), {"log": ["updated"]})
    return graph


def delta_overwrite(saver):
    graph = delta_log(saver, 1)
    graph.invoke({"log": Overwrite(["fresh"])}, thread())
    graph.invoke({"log": ["more"]}, thread())
    return graph


SCENARIOS = {
    "transcript-append": append,
    "transcript-edit": edit_and_remove,
    "transcript-fork": fork,
    "transcript-conflict": conflict,
    "delta-no-snapshot": lambda saver: delta_log(saver, 2),
    "delta-snapshots": lambda saver: delta_log(saver, 6),
    "delta-sync": lambda saver: delta_log(saver, 4, "sync"),
    "delta-exit": lambda saver: delta_log(saver, 9, "exit"),
    "delta-fork": delta_fork,
    "delta-overwrite": delta_overwrite,
}


@pytest.fixture(params=SCENARIOS)
def graphs(request, saver):
    """The scenario played on our saver and on the reference, and the input of one more turn."""
    scenario = SCENARIOS[request.param]
    more = say("z") if request.param.startswith("transcript") else {"log": ["z"]}
    return scenario(saver), scenario(InMemorySaver()), more


async def test_history_copy_and_prune(graphs, saver):
    ours, reference, more = graphs
    expected = history(reference, thread())
    assert history(ours, thread()) == expected
    assert (await ours.aget_state(thread())).values == expected[0][0]

    saver.copy_thread("t", "copy")
    assert history(ours, thread("copy")) == expected

    for _ in range(2):
        saver.prune(["t"])
        assert ours.get_state(thread()).values == reference.get_state(thread()).values
        continued = reference.invoke(more, thread())
        assert ours.invoke(more, thread()) == continued
    assert len(history(ours, thread())) < len(history(reference, thread()))
    assert history(ours, thread("copy")) == expected


def test_delta_history_of_every_checkpoint(saver):
    def histories(store):
        delta_log(store, 5)
        found = [
            store.get_delta_channel_history(config=saved.config, channels=["log", "unknown"])
            for saved in store.list(thread())
        ]
        return [{name: ([w[1:] for w in h["writes"]], h.get("seed")) for name, h in each.items()} for each in found]

    assert histories(saver) == histories(InMemorySaver())
    unknown = thread(checkpoint_id="unknown")
    assert saver.get_delta_channel_history(config=unknown, channels=["log"]) == {"log": {"writes": []}}
    assert saver.get_delta_channel_history(config=thread(), channels=[]) == {}


def put_entries(saver, parent, base, *message_ids):
    entries = [_TranscriptEntry(base + n, name, name) for n, name in enumerate(message_ids, 1)]
    write = _TranscriptWrite("tr", base, base + len(entries), entries)
    return saver.put(*put_arguments(parent, {"m": write}, channel_versions={"m": saver.get_next_version(None, None)}))


def test_a_taken_transcript_entry_is_a_conflict_that_stores_nothing(saver):
    root = put_entries(saver, thread(), 0, "a")
    winner = put_entries(saver, root, 1, "b")
    with pytest.raises(TranscriptConflictError):
        put_entries(saver, root, 1, "c")
    latest = saver.get_tuple(thread())
    assert (latest.config, values_of(latest)) == (winner, {"m": _TranscriptRef("tr", 2)})
    older = saver.get_transcript(config=thread(), ref=_TranscriptRef("tr", 1))
    assert older == ("tr", [_TranscriptEntry(1, "a", "a")], True)


def test_a_broken_transcript_rule_is_a_value_error(saver):
    root = put_entries(saver, thread(), 0, "a")
    with pytest.raises(ValueError, match="base"):
        put_entries(saver, root, 5, "gap")
    with pytest.raises(ValueError, match=r"message.id"):
        put_entries(saver, root, 1, "")
    with pytest.raises(ValueError, match="entries"):
        saver.get_transcript(config=thread(), ref=_TranscriptRef("tr", 9))
