"""Pruning must never change what a delta channel holds, nor what can be done with it next."""

import random
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.types import Command, Overwrite, interrupt

from checkgate import CheckgateError, CheckgateSaver
from python.graphs import chain, logs, thread


def extend(log, writes):
    return [*(log or []), *(item for write in writes for item in write)]


class State(TypedDict, total=False):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]
    never_written: Annotated[list, DeltaChannel(extend)]
    mood: str


def build(saver):
    return chain(
        saver,
        State,
        talk=lambda state: {} if state["mood"] == "quiet" else {"log": ["talk"]},
        ask=lambda state: {"log": [interrupt("?")]} if state["mood"] == "asking" else {},
        end=lambda state: {"mood": "quiet"},
    )


def act(graph, action, turn, mood, durability):
    match action:
        case "run":
            graph.invoke({"log": [turn], "mood": mood}, thread(), durability=durability)
        case "run without input":
            graph.invoke({"mood": mood}, thread(), durability=durability)
        case "overwrite":
            graph.invoke({"log": Overwrite([turn]), "mood": mood}, thread(), durability=durability)
        case "resume" if graph.get_state(thread()).interrupts:
            graph.invoke(Command(resume=turn), thread(), durability=durability)
        case "update":
            graph.update_state(thread(), {"log": [turn]}, as_node="end")
        case "update another channel":
            graph.update_state(thread(), {"mood": mood}, as_node="end")
        case "copy":
            graph.update_state(graph.get_state(thread()).config, None, as_node="__copy__")


ACTIONS = ["run", "run without input", "overwrite", "resume", "update", "update another channel", "copy"]


@pytest.mark.parametrize("seed", range(8))
def test_random_use_agrees_with_a_saver_that_is_never_pruned(hot_gateway, namespace, seed):
    chance = random.Random(seed)
    serde = EncryptedSerializer.from_pycryptodome_aes(key=bytes(16)) if seed % 2 else None
    pruned, whole = build(CheckgateSaver(hot_gateway.url, namespace=namespace, serde=serde)), build(InMemorySaver())
    steps = []
    for turn, action in enumerate(["run", *chance.choices(ACTIONS, k=40)]):
        mood, durability = chance.choice(["quiet", "talking", "asking"]), chance.choice(["sync", "async", "exit"])
        steps.append((action, turn, mood, durability))
        act(pruned, *steps[-1])
        act(whole, *steps[-1])
        if chance.random() < 0.6:
            pruned.checkpointer.prune(["t"])
        assert pruned.get_state(thread()).values == whole.get_state(thread()).values, steps


def test_a_run_whose_ancestors_are_pruned_under_it_fails_instead_of_emptying_the_channel(saver):
    def overtake(state):
        build(saver).invoke({"log": Overwrite(["rival"]), "mood": "quiet"}, thread())
        saver.prune(["t"])

    with pytest.raises(CheckgateError) as refusal:
        chain(saver, State, first=logs("first"), overtake=overtake).invoke({}, thread(), durability="sync")
    assert refusal.value.code == "parent_missing"
    assert build(saver).get_state(thread()).values["log"] == ["rival"]
