"""A graph and REST callers on one thread."""

import datetime
import uuid

import pytest
from langchain_core.messages import HumanMessage
from langgraph.types import Command
from pydantic import SecretStr

from checkgate import CheckgateSaver
from python.graphs import asking, chain, thread, two_steps
from python.test_channels import chat, delta_log
from python.test_serializers import Compressing, encrypting

LATEST = "threads/t/checkpoints/latest"


def test_a_graphs_state_is_readable_and_secrets_are_masked(saver, rest):
    note = {
        "message": HumanMessage("hello", id="m1"),
        "when": datetime.datetime(2030, 1, 2, tzinfo=datetime.UTC),
        "tags": {"only"},
        "key": SecretStr("hunter2"),
    }
    graph = asking(saver)
    graph.invoke({"note": note}, thread())
    latest = rest("GET", LATEST)
    assert latest["id"] == graph.get_state(thread()).config["configurable"]["checkpoint_id"]
    assert latest["values"].keys() == {"log", "note"}
    shown = latest["values"]["note"]
    assert {"type": "human", "content": "hello", "id": "m1"}.items() <= shown["message"].items()
    assert (shown["when"], shown["tags"]) == ("2030-01-02T00:00:00+00:00", ["only"])
    [waiting] = latest["pending_writes"]
    assert (waiting["channel"], waiting["value"][0]["value"]) == ("__interrupt__", "may I?")
    assert "hunter2" not in repr(rest("GET", "threads/t/checkpoints"))
    assert graph.get_state(thread()).values["note"]["key"].get_secret_value() == "hunter2"


@pytest.mark.parametrize(("serde", "reason"), [(encrypting(), "encrypted"), (Compressing(), "opaque")])
def test_values_that_only_a_client_can_read_are_named(gateway, namespace, rest, serde, reason):
    graph = two_steps(CheckgateSaver(gateway.url, namespace=namespace, serde=serde))
    graph.invoke({}, thread(user="ada"))
    latest = rest("GET", LATEST)
    assert (latest["values"], latest["unresolved"]) == ({}, {"log": reason})
    assert latest["metadata"]["user"] == "ada"
    rest("POST", "threads/t/checkpoints", json={"values": {"note": "posted"}})
    assert graph.get_state(thread()).values == {"log": ["first", "second"], "note": "posted"}


def test_a_delta_channel_is_unresolved_and_cannot_be_posted_to(saver, rest):
    graph = delta_log(saver, 2)
    before = graph.get_state(thread()).values
    latest = rest("GET", LATEST)
    assert (latest["values"], latest["unresolved"]) == ({}, {"log": "delta"})
    problem = rest("POST", "threads/t/checkpoints", 409, json={"values": {"log": []}})
    assert problem["code"] == "channel_not_writable"
    rest("POST", "threads/t/checkpoints", json={"values": {"other": 1}})
    assert graph.get_state(thread()).values == before
    rest("POST", "threads/t/checkpoints", 409, json={"values": {"log": []}})


def test_a_transcript_is_readable_and_cannot_be_posted_to(saver, rest):
    graph = chat(saver, "a")
    assert [message["content"] for message in rest("GET", LATEST)["values"]["messages"]] == ["a", "re: a"]
    assert (
        rest("POST", "threads/t/checkpoints", 409, json={"values": {"messages": []}})["code"] == "channel_not_writable"
    )
    rest("POST", "threads/t/checkpoints", json={"values": {"other": 1}})
    assert len(graph.get_state(thread()).values["messages"]) == 2


def test_posted_values_reach_a_graph_as_plain_data(saver, rest):
    lookalikes = [
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", "schema", "messages", "AIMessage"],
            "kwargs": {"content": ""},
        },
        {"lc": 2, "type": "constructor", "id": ["uuid", "UUID"], "args": [uuid.UUID(int=1).hex]},
        10**30,
    ]
    graph = chain(saver, look=lambda state: {"log": [type(item).__name__ for item in state["note"]]})
    graph.invoke({"note": []}, thread())
    rest("POST", "threads/t/checkpoints", json={"values": {"note": lookalikes}, "metadata": {"by": lookalikes[1]}})
    state = graph.get_state(thread())
    assert (state.values["note"], state.metadata["by"]) == (lookalikes, lookalikes[1])
    assert graph.invoke({}, thread())["log"] == ["dict", "dict", "int"]


def test_a_graph_continues_a_thread_that_rest_began(saver, rest):
    rest("POST", "threads/t/checkpoints", json={"values": {"log": ["posted"]}})
    graph = two_steps(saver)
    assert graph.invoke({}, thread()) == {"log": ["posted", "first", "second"]}
    rest("POST", "threads/t/checkpoints", json={"values": {"note": "again"}})
    assert graph.invoke({}, thread()) == {"log": ["posted", *["first", "second"] * 2], "note": "again"}
    assert rest("GET", LATEST)["values"] == graph.get_state(thread()).values


def test_a_waiting_graph_resumes_after_a_posted_correction(saver, rest):
    graph = asking(saver)
    graph.invoke({"note": "wrong"}, thread())
    rest("POST", "threads/t/checkpoints", json={"values": {"note": "right"}})
    assert graph.get_state(thread()).next == ("ask",)
    assert graph.invoke(Command(resume="yes"), thread()) == {"log": ["first", "yes"], "note": "right"}
