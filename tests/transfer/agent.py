"""A small Python agent whose threads have everything that is hard to move."""

import contextlib
import operator
import sqlite3
from datetime import UTC, datetime
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, Send, interrupt
from psycopg import Connection
from psycopg.rows import dict_row


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


class State(TypedDict):
    messages: Annotated[list, add_messages]
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]
    parts: Annotated[list, operator.add]
    draft: str
    ratio: float
    approved: bool
    attachment: dict
    answer: str


class TranscriptState(State):
    messages: Annotated[list, TranscriptChannel]


class Review(TypedDict):
    draft: str
    answer: str


def build(saver, state=State):
    review = StateGraph(Review)
    review.add_sequence(
        [
            ("check", lambda state: {"draft": state["draft"] + " (checked)"}),
            ("ask", lambda state: {"answer": f"{interrupt(state['draft'])}, {interrupt('sure?')}"}),
        ]
    )
    review.add_edge(START, "check")

    def write(state):
        attachment = {"at": datetime(2024, 1, 2, tzinfo=UTC), "bytes": b"\0\xff", 1: {"set"}}
        return {"draft": "Re: " + state["messages"][-1].content, "ratio": 0.1 + 0.2, "attachment": attachment}

    def send(state):
        reply = AIMessage(f"{state['draft']}: {state['answer']}", id=f"reply-{len(state['messages'])}")
        return {"messages": [reply], "approved": True, "log": ["sent"]}

    graph = StateGraph(state)
    graph.add_node("write", write)
    graph.add_node("research", lambda topic: {"parts": [topic], "log": [topic]})
    graph.add_node("review", review.compile())
    graph.add_node("send", send)
    graph.add_edge(START, "write")
    graph.add_conditional_edges("write", lambda _: [Send("research", topic) for topic in ("b", "a")])
    graph.add_edge("research", "review")
    graph.add_edge("review", "send")
    return graph.compile(checkpointer=saver)


def config(thread):
    return {"configurable": {"thread_id": thread}}


def ask(graph, thread, text):
    return graph.invoke({"messages": [HumanMessage(text, id=text)], "log": [text]}, config(thread))


def approve(graph, thread):
    """Answers both interrupts, and returns the final state."""
    graph.invoke(Command(resume="yes"), config(thread))
    return graph.invoke(Command(resume="quite"), config(thread))


def make_thread(graph, thread):
    """Two finished turns, then a fork of the second that waits on an interrupt inside the subgraph."""
    for text in ("héllo 🌍", "again"):
        ask(graph, thread, text)
        approve(graph, thread)
    before_review = next(state for state in graph.get_state_history(config(thread)) if state.next == ("review",))
    fork = graph.update_state(before_review.config, {"draft": "forked"}, as_node="research")
    assert graph.invoke(None, fork)["__interrupt__"][0].value == "forked (checked)"


def history(saver, thread):
    """Every checkpoint of every `checkpoint_ns`, as the saver returns it."""
    tuples = sorted(saver.list(config(thread)), key=lambda stored: stored.checkpoint["id"])
    assert tuples
    return tuples


def states(graph, thread):
    return [(state.values, state.next, state.interrupts) for state in graph.get_state_history(config(thread))]


@contextlib.contextmanager
def official_saver(location, saver_class=PostgresSaver, serde=None):
    """The PostgreSQL saver for a URL, and the SQLite saver for a path."""
    if isinstance(location, str):
        with Connection.connect(location, autocommit=True, row_factory=dict_row) as connection:
            saver = saver_class(connection, serde=serde)
            saver.setup()
            yield saver
    else:
        with contextlib.closing(sqlite3.connect(location, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            saver = SqliteSaver(connection, serde=serde)
            saver.setup()
            yield saver
