"""The graphs that are run, and what is said to them. loads.mjs has the TypeScript twins of the first three."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

import support_chat

QUESTION_CHARACTERS = 300
ANSWER_CHARACTERS = 1200
WINDOW_MESSAGES = 100


@dataclass
class Load:
    """Every conversation runs at once in its own thread, one input after another."""

    name: str
    graph: str
    conversations: list[list]
    # The channel that grows, and how many items it must end with.
    channel: str
    items: int
    # What the graph's nodes answer with, by the key that they are given.
    answers: dict[str, str]

    def build(self, saver, asynchronous):
        return _GRAPHS[self.graph].build(saver, self.answers, asynchronous)

    def input(self, said):
        return _GRAPHS[self.graph].input(said)

    def warm_up(self):
        """The same calls over as many connections, but only the first turn."""
        return replace(self, conversations=[turns[:1] for turns in self.conversations])


def support(bench, users=None, turns=2):
    users = users or bench.size(50, 3)
    conversations = [[bench.prose(QUESTION_CHARACTERS) for _ in range(turns)] for _ in range(users)]
    return Load(f"{users} users, {turns} turns of 17 nodes", "support", conversations, "messages", 2 * turns, {})


def fan_out(bench):
    width = bench.size(500, 20)
    answers = {str(task): bench.prose(100) for task in range(width)}
    return Load(f"One fan-out of {width}", "fan_out", [[list(answers)]], "results", width, answers)


def chat(bench, turns=None, graph="chat"):
    turns = turns or bench.size(200, 5)
    answers = {bench.prose(QUESTION_CHARACTERS): bench.prose(ANSWER_CHARACTERS) for _ in range(turns)}
    return Load(f"One chat of {turns} turns", graph, [list(answers)], "messages", 2 * turns, answers)


def trimmed_chat(bench):
    load = chat(bench, graph="trimmed_chat")
    name = f"{load.name}, trimmed to the last {WINDOW_MESSAGES} messages"
    return replace(load, name=name, items=min(load.items, WINDOW_MESSAGES))


def edited_chat(bench):
    load = chat(bench, graph="edited_chat")
    return replace(load, name=f"{load.name}, each editing a message in the middle")


def documents(bench):
    count, steps = bench.size((50, 200), (5, 5))
    first = {f"document-{number}": bench.prose(2000) for number in range(count)}
    rewrites = [{f"document-{step * 7 % count}": bench.prose(2000)} for step in range(steps)]
    name = f"{count} documents of 2 KB, one rewritten in each of {steps} steps"
    return Load(name, "documents", [[first, *rewrites]], "documents", count, {})


class FanOutState(TypedDict):
    tasks: list[str]
    results: Annotated[list[str], operator.add]


class DocumentsState(TypedDict):
    documents: Annotated[dict[str, str], operator.or_]
    revisions: Annotated[int, operator.add]


def _node(function, asynchronous):
    """A coroutine keeps `ainvoke` off the thread pool, whose cost would hide the saver's."""

    async def coroutine(state):
        return function(state)

    return coroutine if asynchronous else function


def _one_node(state_type, step):
    def build(saver, answers, asynchronous):
        builder = StateGraph(state_type).add_node("step", _node(lambda state: step(state, answers), asynchronous))
        return builder.add_edge(START, "step").compile(checkpointer=saver)

    return build


def _build_fan_out(saver, answers, asynchronous):
    builder = StateGraph(FanOutState).add_node("work", _node(lambda task: {"results": [answers[task]]}, asynchronous))
    spread = _node(lambda state: [Send("work", task) for task in state["tasks"]], asynchronous)
    return builder.add_conditional_edges(START, spread, ["work"]).compile(checkpointer=saver)


def _build_support(saver, _answers, asynchronous):
    return support_chat.build_graph(saver, asynchronous=asynchronous)


def _answer(state, answers):
    return {"messages": [AIMessage(answers[state["messages"][-1].content])]}


def _answer_and_trim(state, answers):
    dropped = [RemoveMessage(id=message.id) for message in state["messages"][: 1 - WINDOW_MESSAGES]]
    return {"messages": dropped + _answer(state, answers)["messages"]}


def _answer_and_edit(state, answers):
    middle = state["messages"][len(state["messages"]) // 2]
    edited = middle.model_copy(update={"content": f"(edited) {middle.content}"})
    return {"messages": [edited, *_answer(state, answers)["messages"]]}


def _say(text):
    return {"messages": [HumanMessage(text)]}


@dataclass
class _Graph:
    build: Callable
    input: Callable = _say


_GRAPHS = {
    "support": _Graph(_build_support),
    "fan_out": _Graph(_build_fan_out, lambda tasks: {"tasks": tasks}),
    "chat": _Graph(_one_node(MessagesState, _answer)),
    "trimmed_chat": _Graph(_one_node(MessagesState, _answer_and_trim)),
    "edited_chat": _Graph(_one_node(MessagesState, _answer_and_edit)),
    "documents": _Graph(_one_node(DocumentsState, lambda *_: {"revisions": 1}), lambda new: {"documents": new}),
}
