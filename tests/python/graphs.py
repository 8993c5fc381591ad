"""Small graphs and checkpoints that several test files use."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    note: Any


def thread(name="t", **configurable):
    return {"configurable": {"thread_id": name, **configurable}}


def chain(saver, schema=Log, **nodes):
    return StateGraph(schema).add_sequence(nodes.items()).add_edge(START, next(iter(nodes))).compile(saver)


def logs(word):
    return lambda state: {"log": [word]}


def two_steps(saver):
    return chain(saver, first=logs("first"), second=logs("second"))


def asking(saver):
    return chain(saver, first=logs("first"), ask=lambda state: {"log": [interrupt("may I?")]})


def put_arguments(config, values, metadata=None, **fields):
    """The arguments of a `put` in which every channel is new."""
    versions = dict.fromkeys(values, f"{1:032}.0")
    checkpoint = {**empty_checkpoint(), "v": 4, "channel_values": values, "channel_versions": versions, **fields}
    return config, checkpoint, metadata or {}, checkpoint["channel_versions"]


def values_of(saved):
    return saved.checkpoint["channel_values"]


def history(graph, config):
    """What a run leaves behind, without the ids and times that differ from run to run."""
    return [(s.values, s.next, s.metadata.get("source"), s.metadata["step"]) for s in graph.get_state_history(config)]
