"""A support chat of 17 nodes, run for many users at once. It needs `pip install langgraph` and no model.

Each user asks a question and then for a refund. Every turn searches three sources in parallel, and a refund waits
for a person's approval.

    python support_chat.py --users 50
    curl -N http://127.0.0.1:7411/v1/namespaces/default/threads/user-0/events
"""

import argparse
import asyncio
import operator
import os
import time
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Send, interrupt

from checkgate import CheckgateSaver

QUESTION = "My order arrived on Tuesday, but the kettle switches off before the water boils. What can I try?"
REFUND = "I descaled it and tried another socket, and it still cuts out. I would like a refund, please."
PASSAGES = {
    "manuals": "Limescale on the base plate trips the boil-dry sensor early. Descale with citric acid and rinse twice.",
    "orders": "One steel kettle of 1.7 litres, delivered on Tuesday, paid by card, under warranty for two more years.",
    "tickets": "Three customers reported early switch-off from the same batch. A replacement solved it in each case.",
}


class State(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    findings: Annotated[list[str], operator.add]
    question: str
    language: str
    allowed: bool
    customer: dict[str, Any]
    intent: str
    query: str
    sources: list[str]
    context: list[str]
    draft: str
    grounded: bool
    approved: bool
    summary: str
    turns: int


class Search(TypedDict):
    source: str
    query: str


Graph = CompiledStateGraph[State, None, State, State]


def receive(state: State) -> State:
    return {"question": state["messages"][-1].text}


def detect_language(state: State) -> State:
    return {"language": "en" if state["question"].isascii() else "other"}


def moderate(state: State) -> State:
    return {"allowed": "password" not in state["question"]}


def load_customer(state: State) -> State:
    return {"customer": {"plan": "standard", "open_orders": 1, "language": state["language"]}}


def classify(state: State) -> State:
    return {"intent": "refund" if "refund" in state["question"] else "question"}


def rewrite_query(state: State) -> State:
    return {"query": " ".join(word for word in state["question"].lower().split() if len(word) > 5)}


def plan(state: State) -> State:
    return {"sources": list(PASSAGES)}


def fan_out(state: State) -> list[Send]:
    return [Send(f"search_{source}", Search(source=source, query=state["query"])) for source in state["sources"]]


def search(state: Search) -> State:
    return {"findings": [f"{state['source']}: {PASSAGES[state['source']]}"]}


def rank(state: State) -> State:
    return {"context": sorted(state["findings"][-len(state["sources"]) :])}


def write_draft(state: State) -> State:
    return {"draft": f"Thank you for your {state['intent']} request. We found this. {' '.join(state['context'])}"}


def check_facts(state: State) -> State:
    return {"grounded": all(passage in state["draft"] for passage in state["context"])}


def approve(state: State) -> State:
    if state["intent"] == "refund":
        return {"approved": interrupt({"ask": "Approve this refund?", "draft": state["draft"]})}
    return {"approved": state["allowed"] and state["grounded"]}


def reply(state: State) -> State:
    return {"messages": [AIMessage(state["draft"] if state["approved"] else "A colleague will write to you.")]}


def summarize(state: State) -> State:
    return {"summary": f"{len(state['messages'])} messages, the last about a {state['intent']}"}


def count_turn(state: State) -> State:
    return {"turns": state.get("turns", 0) + 1}


BEFORE_SEARCH = [receive, detect_language, moderate, load_customer, classify, rewrite_query, plan]
AFTER_SEARCH = [rank, write_draft, check_facts, approve, reply, summarize, count_turn]


def build_graph(checkpointer: BaseCheckpointSaver[Any] | None, *, asynchronous: bool = True) -> Graph:
    """With `asynchronous`, the nodes are coroutines, which `ainvoke` runs without a thread pool."""
    wrap = _as_coroutine if asynchronous else lambda function: function
    builder = StateGraph(State)
    builder.add_sequence([(node.__name__, wrap(node)) for node in BEFORE_SEARCH])
    builder.add_sequence([(node.__name__, wrap(node)) for node in AFTER_SEARCH])
    searches = [f"search_{source}" for source in PASSAGES]
    for name in searches:
        builder.add_node(name, wrap(search), input_schema=Search)
        builder.add_edge(name, "rank")
    builder.add_edge(START, "receive")
    builder.add_conditional_edges("plan", wrap(fan_out), searches)
    builder.add_edge("count_turn", END)
    return builder.compile(checkpointer=checkpointer)


def _as_coroutine(function: Callable[[Any], Any]) -> Any:
    async def node(state: Any) -> Any:
        return function(state)

    return node


def thread(user: int) -> RunnableConfig:
    return {"configurable": {"thread_id": f"user-{user}"}}


async def ask(graph: Graph, user: int, text: str) -> dict[str, Any]:
    return await graph.ainvoke({"messages": [HumanMessage(text)]}, thread(user))


async def approve_refund(graph: Graph, user: int) -> dict[str, Any]:
    return await graph.ainvoke(Command(resume=True), thread(user))


async def converse(graph: Graph, user: int) -> dict[str, Any]:
    await ask(graph, user, QUESTION)
    await ask(graph, user, REFUND)
    return await approve_refund(graph, user)


async def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a support chat for many users at once.")
    parser.add_argument("--url", default="http://127.0.0.1:7411")
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--users", type=int, default=50)
    options = parser.parse_args()

    saver = CheckgateSaver(options.url, namespace=options.namespace, token=os.environ.get("CHECKGATE_TOKEN"))
    graph = build_graph(saver)
    started = time.perf_counter()
    states = await asyncio.gather(*(converse(graph, user) for user in range(options.users)))
    seconds = time.perf_counter() - started
    messages = sum(len(state["messages"]) for state in states)
    print(f"{len(states)} users had two turns and a refund approved in {seconds:.2f} s, and hold {messages} messages")


if __name__ == "__main__":
    asyncio.run(main())
