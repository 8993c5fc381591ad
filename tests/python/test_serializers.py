import dataclasses
import datetime
import decimal
import json
import math
import os
import subprocess
import sys
import uuid
import zlib
from fractions import Fraction

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import TASKS
from langgraph.types import Command, Send

from checkgate import CheckgateSaver
from harness import ROOT
from python.front import Front
from python.graphs import asking, put_arguments, thread, values_of


class Compressing:
    def dumps_typed(self, value):
        tag, data = JsonPlusSerializer().dumps_typed(value)
        return f"zlib:{tag}", zlib.compress(data)

    def loads_typed(self, blob):
        return JsonPlusSerializer().loads_typed((blob[0].removeprefix("zlib:"), zlib.decompress(blob[1])))


def encrypting(key=b"0123456789abcdef"):
    return EncryptedSerializer.from_pycryptodome_aes(key=key)


@dataclasses.dataclass
class Order:
    number: int


VALUES = {
    "none": None,
    "empty": "",
    "bytes": b"\x00\xff",
    "bytearray": bytearray(b"\x00"),
    "nul \x00 and ünicode": "a\x00b\u2028🙂",
    "infinite": -math.inf,
    "keys": {1: "int", None: "none"},
    "set": {1, 2},
    "time": datetime.datetime(2030, 1, 2, tzinfo=datetime.UTC),
    "id": uuid.UUID(int=7),
    "price": decimal.Decimal("1.10"),
    "message": AIMessage("hi", id="1"),
}


@pytest.mark.parametrize("serde", [None, Compressing(), encrypting()], ids=["default", "custom", "encrypting"])
def test_values_come_back_and_metadata_stays_searchable(gateway, namespace, serde):
    saver = CheckgateSaver(gateway.url, namespace=namespace, serde=serde)
    config = saver.put(*put_arguments(thread(), VALUES, {"user": "ada", "tags": ["a", "b"]}))
    saver.put_writes(config, list(VALUES.items()), "task")
    [saved] = saver.list(thread(), filter={"user": "ada", "tags": ["b"]})
    assert values_of(saved) == VALUES
    assert type(values_of(saved)["bytearray"]) is bytearray
    assert saved.pending_writes == [("task", *write) for write in VALUES.items()]
    assert list(saver.list(thread(), filter={"user": "bob"})) == []


def test_an_encrypting_serializer_sends_no_value_in_clear(embedded_gateway, namespace, start):
    front = start(Front(embedded_gateway))
    saver = CheckgateSaver(front.url, namespace=namespace, serde=encrypting())
    graph = asking(saver)
    graph.invoke({"note": "classified"}, thread())
    assert graph.invoke(Command(resume="classified"), thread())["log"] == ["first", "classified"]
    sends = [Send("node", "classified")]
    saver.put(*put_arguments(thread("old"), {}, {"writes": {"note": "classified"}}, v=1, pending_sends=sends))
    assert saver.get_tuple(thread("old")).checkpoint["pending_sends"] == sends
    assert "branch:to:ask" in repr(front.batches)
    assert "classified" not in repr(front.batches)

    with pytest.raises(ValueError, match="MAC"):
        CheckgateSaver(front.url, namespace=namespace, serde=encrypting(b"another key 1234")).get_tuple(thread())


def test_pickle_is_read_only_by_those_who_allow_it(gateway, namespace, saver):
    pickling = CheckgateSaver(gateway.url, namespace=namespace, serde=JsonPlusSerializer(pickle_fallback=True))
    pickling.put(*put_arguments(thread(), {"third": Fraction(1, 3)}))
    assert values_of(pickling.get_tuple(thread())) == {"third": Fraction(1, 3)}
    with pytest.raises(NotImplementedError, match="pickle"):
        saver.get_tuple(thread())


def test_a_clone_with_an_allowlist_revives_what_the_original_does_not(gateway, namespace):
    strict = CheckgateSaver(gateway.url, namespace=namespace, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    clone = strict.with_allowlist([(Order.__module__, "Order")])
    clone.put(*put_arguments(thread(), {"order": Order(1)}))
    assert values_of(clone.get_tuple(thread())) == {"order": Order(1)}
    assert values_of(strict.get_tuple(thread())) == {"order": {"number": 1}}


STRICT_RUN = """
import dataclasses, json, sys, typing
from checkgate import CheckgateSaver
from langgraph.graph import START, StateGraph

@dataclasses.dataclass
class Declared: n: int

@dataclasses.dataclass
class Undeclared: n: int

class State(typing.TypedDict):
    declared: Declared
    other: typing.Any

builder = StateGraph(State).add_node("fill", lambda _: {"declared": Declared(1), "other": Undeclared(2)})
graph = builder.add_edge(START, "fill").compile(CheckgateSaver(sys.argv[1], namespace=sys.argv[2]))
config = {"configurable": {"thread_id": "t"}}
graph.invoke({}, config)
print(json.dumps({name: type(value).__name__ for name, value in graph.get_state(config).values.items()}))
"""


def test_strict_mode_revives_only_the_types_of_the_state(embedded_gateway, namespace):
    env = {**os.environ, "LANGGRAPH_STRICT_MSGPACK": "true", "PYTHONPATH": str(ROOT / "clients/python/src")}
    output = subprocess.check_output([sys.executable, "-c", STRICT_RUN, embedded_gateway.url, namespace], env=env)
    assert json.loads(output) == {"declared": "Declared", "other": "dict"}


class Urgent(Send):
    pass


@pytest.mark.parametrize("serde", [JsonPlusSerializer(), JsonPlusSerializer(pickle_fallback=True), Compressing()])
def test_sends_are_stored_as_the_serializer_writes_them(embedded_gateway, namespace, serde):
    sends = [Send("node", arg) for arg in (*VALUES.values(), Send("inner", 1))]
    sends += [Send("node", 1, timeout=5), Urgent("node", 1), "no send"]
    if getattr(serde, "pickle_fallback", False):
        sends.append(Send("node", Fraction(1, 3)))
    saver = CheckgateSaver(embedded_gateway.url, namespace=namespace, serde=serde)
    config = saver.put(*put_arguments(thread(), {TASKS: sends}))
    saver.put_writes(config, [(TASKS, send) for send in sends], "task")
    [(stored, _)] = embedded_gateway.batch(namespace, [{"get": {"thread": "t"}}])
    assert tuple(stored["values"][TASKS]) == serde.dumps_typed(sends)
    assert [tuple(write[2]) for write in stored["writes"]] == [serde.dumps_typed(send) for send in sends]
