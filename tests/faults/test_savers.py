"""A LangGraph run sees a pause and no error."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph

from checkgate import CheckgateSaver
from faults.deployment import settle, sql_alone
from faults.threads import NO_FLUSH, configure


class State(TypedDict):
    steps: Annotated[list, operator.add]


def test_a_graph_runs_through_the_loss_of_each_component(launch, own_redis, sql_link):
    gateway = launch()
    configure(gateway, NO_FLUSH)

    def lose_redis():
        own_redis.kill()
        own_redis.wipe()

    def regain_redis():
        own_redis.start()
        settle([gateway])

    def lose_the_gateway():
        gateway.kill()
        gateway.spawn()

    events = [lose_redis, regain_redis, sql_link.cut, sql_link.restore, lose_the_gateway, lambda: None]

    def step(state):
        events[len(state["steps"])]()
        return {"steps": [len(state["steps"])]}

    builder = StateGraph(State).add_node(step).add_edge(START, "step")
    builder.add_conditional_edges("step", lambda state: "step" if len(state["steps"]) < len(events) else "__end__")
    config = {"configurable": {"thread_id": "run"}}
    graph = builder.compile(CheckgateSaver(gateway.url, namespace="faults"))
    assert graph.invoke({"steps": []}, config, durability="sync") == {"steps": list(range(len(events)))}

    with sql_alone([gateway]) as reader:
        states = builder.compile(CheckgateSaver(reader.url, namespace="faults")).get_state_history(config)
        assert [len(state.values["steps"]) for state in states] == [*range(len(events), -1, -1), 0]
