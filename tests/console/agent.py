"""A LangGraph agent with a scripted model: it calls tools, runs a subgraph, and asks before it refunds."""

import re
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from checkgate import CheckgateSaver

WHERE = "Where is order 4821? It should have come on Friday."
REFUND = "That is too late for the party. Can I have a refund?"
WAIT = "Tuesday is fine, thank you."
ON_ITS_WAY = "Sorry for the wait. Order 4821 was held at the Leeds depot, and is now due on Tuesday."
OFFER = "A late order can be refunded in full. I have asked a colleague to approve £84.50."
REFUNDED = "The refund is on its way."


class State(TypedDict):
    messages: Annotated[list, add_messages]
    refund: dict


@tool
def look_up_order(order: int) -> dict:
    """Finds an order."""
    return {"status": "delayed", "depot": "Leeds", "due": "Tuesday", "total": 84.5}


def agent(state):
    last = state["messages"][-1]
    if last.type == "tool":
        return {"messages": AIMessage(ON_ITS_WAY)}
    if order := re.search(r"order (\d+)", last.content):
        call = {"name": "look_up_order", "args": {"order": int(order[1])}, "id": "call-1"}
        return {"messages": AIMessage("", tool_calls=[call])}
    return {"messages": AIMessage(OFFER if last.content == REFUND else "You are welcome.")}


def after_agent(state):
    last = state["messages"][-1]
    return "tools" if last.tool_calls else "refunds" if last.content == OFFER else END


def approve(state):
    answer = interrupt({"question": "Approve this refund?", **state["refund"]})
    return {"refund": {**state["refund"], "approved": answer}, "messages": AIMessage(REFUNDED)}


def build(saver):
    refunds = StateGraph(State)
    refunds.add_node("check_policy", lambda _: {"refund": {"order": 4821}})
    refunds.add_node("price", lambda state: {"refund": {**state["refund"], "amount": 84.5}})
    refunds.add_edge(START, "check_policy").add_edge("check_policy", "price")

    graph = StateGraph(State)
    graph.add_node(agent).add_node("tools", ToolNode([look_up_order]))
    graph.add_node("refunds", refunds.compile()).add_node(approve)
    graph.add_edge(START, "agent").add_edge("tools", "agent").add_edge("refunds", "approve")
    graph.add_conditional_edges("agent", after_agent)
    return graph.compile(checkpointer=saver)


class Chat:
    def __init__(self, gateway, namespace, thread, **metadata):
        self.graph = build(CheckgateSaver(gateway.url, namespace=namespace, token=gateway.secret))
        self.config = {"configurable": {"thread_id": thread}, "metadata": metadata}

    def say(self, text, at=None):
        """Returns the checkpoint that the run ended at. Passing one as `at` forks from there."""
        self.graph.invoke({"messages": [("user", text)]}, {**self.config, **(at or {})})
        return self.graph.get_state(self.config).config

    def approve(self):
        self.graph.invoke(Command(resume=True), self.config)

    def reach_approval(self):
        """Leaves a tool call, an abandoned fork, a subgraph and a waiting interrupt."""
        answered = self.say(WHERE)
        self.say(WAIT)
        self.say(REFUND, at=answered)
        return self
