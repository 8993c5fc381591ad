"""The state guard, under real graphs."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from checkgate import CheckgateSaver, GuardConflictError, GuardViolationError
from harness import wait_until
from python.graphs import asking, chain, history, logs, thread, two_steps
from python.test_channels import SCENARIOS, DeltaLog

JOBS = {"1": "queued", "2": "queued"}
STRICTEST = {
    "required": ["log", "messages"],
    "linear": True,
    "schema": {"type": "object", "properties": {"log": {"type": "array"}, "messages": {"type": "array"}}},
}


class Queue(TypedDict, total=False):
    jobs: dict
    reported: int


def queue(saver, work):
    return chain(
        saver,
        Queue,
        load=lambda state: {"jobs": JOBS},
        work=lambda state: {"jobs": work},
        report=lambda state: {"reported": len(state["jobs"])},
    )


@pytest.mark.parametrize("durability", ["sync", "async"])
def test_the_empty_dict_bug_is_stopped_with_the_last_good_state_intact(saver, rest, durability):
    rest("PUT", "guard", json={"required": ["jobs"]})
    with pytest.raises(GuardViolationError) as refusal:
        queue(saver, {}).invoke({}, thread("nightly"), durability=durability)
    assert all(word in str(refusal.value) for word in ("nightly", "jobs", "empt"))
    latest = rest("GET", "threads/nightly/checkpoints/latest")
    assert (latest["values"], latest["metadata"]["step"]) == ({"jobs": JOBS}, 1)


@pytest.mark.parametrize("durability", ["sync", "async"])
def test_a_stopped_thread_goes_on_once_the_node_is_fixed(saver, rest, durability):
    rest("PUT", "guard", json={"required": ["jobs"], "linear": True})
    with pytest.raises(GuardViolationError):
        queue(saver, {}).invoke({}, thread(), durability=durability)
    fixed = queue(saver, {"1": "done"})
    last_good = saver.get_tuple(thread()).config
    assert fixed.get_state(last_good).values == {"jobs": JOBS}
    clean = fixed.update_state(last_good, None, as_node="__copy__")
    assert fixed.invoke(None, clean) == {"jobs": {"1": "done"}, "reported": 1}


async def test_a_schema_breach_names_the_channel_and_the_cause(saver, rest):
    jobs = {"type": "object", "additionalProperties": {"enum": ["queued", "done"]}}
    rest("PUT", "guard", json={"schema": {"type": "object", "properties": {"jobs": jobs}}})
    assert (await queue(saver, {"1": "done"}).ainvoke({}, thread("good")))["reported"] == 1
    with pytest.raises(GuardViolationError) as refusal:
        await queue(saver, {"1": "lost"}).ainvoke({}, thread("nightly"))
    assert all(word in str(refusal.value) for word in ("nightly", "jobs", "queued"))


def test_a_schema_changes_without_stranding_an_old_thread(saver, rest):
    def guard(shape):
        rest("PUT", "guard", json={"required": ["jobs"], "schema": {"properties": {"jobs": {"type": shape}}}})

    guard("object")
    old = queue(saver, JOBS)
    old.invoke({}, thread())
    guard("array")
    reader = chain(saver, Queue, report=lambda state: {"reported": len(state["jobs"]) * 10})
    assert reader.invoke({}, thread()) == {"jobs": JOBS, "reported": 20}
    with pytest.raises(GuardViolationError):
        old.invoke({}, thread())

    latest = rest("GET", "threads/t/checkpoints/latest")
    migrated = {"values": {"jobs": list(latest["values"]["jobs"])}}
    rest("POST", "threads/t/checkpoints", json=migrated, headers={"If-Match": f'"{latest["id"]}"'})
    assert reader.invoke({}, thread()) == {"jobs": ["1", "2"], "reported": 20}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"jobs": {"type": "object"}}, "required": ["jobs", "reported"], "minProperties": 2},
        {"properties": {"jobs": {}, "reported": {}}, "additionalProperties": False},
        {"if": {"properties": {"reported": {"const": 0}}}, "then": {"properties": {"jobs": {"maxProperties": 0}}}},
        {"$ref": "#/$defs/state", "$defs": {"state": {"required": ["never written"]}}},
    ],
)
def test_rules_for_the_whole_state_pass_a_step_that_changes_a_part(saver, rest, schema):
    rest("PUT", "guard", json={"schema": schema})
    assert queue(saver, JOBS).invoke({}, thread())["reported"] == 2


def test_a_channel_that_the_schema_does_not_allow_is_named(saver, rest):
    rest("PUT", "guard", json={"schema": {"properties": {"jobs": {}}, "additionalProperties": False}})
    with pytest.raises(GuardViolationError, match="reported"):
        queue(saver, JOBS).invoke({}, thread())


@pytest.mark.parametrize("empty", [None, "", [], (), set(), b""])
def test_every_empty_value_is_refused(saver, rest, empty):
    rest("PUT", "guard", json={"required": ["jobs"]})
    graph = chain(saver, Queue, load=lambda state: {"jobs": JOBS}, work=lambda state: {"jobs": empty})
    with pytest.raises(GuardViolationError, match="empties"):
        graph.invoke({}, thread())


def test_a_graph_whose_state_is_one_value_is_checked(saver, rest):
    rest("PUT", "guard", json={"schema": {"properties": {"__root__": {"type": "object", "required": ["jobs"]}}}})
    with pytest.raises(GuardViolationError, match="__root__"):
        chain(saver, dict, work=lambda state: {}).invoke({"jobs": JOBS}, thread())


def test_a_graph_that_no_longer_has_a_required_channel_leaves_it_stored(saver, rest):
    rest("PUT", "guard", json={"required": ["jobs"]})
    queue(saver, JOBS).invoke({}, thread())
    two_steps(saver).invoke({}, thread())
    assert rest("GET", "threads/t/checkpoints/latest")["values"]["jobs"] == JOBS


def test_posts_are_guarded_too(rest):
    def post(status, **body):
        return rest("POST", "threads/t/checkpoints", status, json={"values": {}, **body})

    rest("PUT", "guard", json={"required": ["jobs"], "schema": {"properties": {"n": {"minimum": 0}}}})
    post(201, values={"jobs": {}})
    good = post(201, values={"jobs": JOBS})["id"]
    assert "drops" in post(422, remove=["jobs"])["detail"]
    assert "empties" in post(422, values={"jobs": {}})["detail"]
    assert "minimum" in post(422, values={"n": -1})["detail"]
    assert rest("GET", "threads/t/checkpoints/latest")["id"] == good

    assert rest("PUT", "guard", 422, json={"schema": {"type": "no such type"}})["code"] == "invalid_policy"
    post(422, remove=["jobs"])
    rest("DELETE", "guard")
    post(201, remove=["jobs"])


def test_warn_mode_lets_the_step_through_and_says_so(gateway, namespace, saver, rest):
    def counted():
        lines = gateway.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith("checkgate_guard_warnings_total"))

    before = counted()
    rest("PUT", "guard", json={"required": ["jobs"], "mode": "warn"})
    with gateway.http.stream("GET", f"/v1/namespaces/{namespace}/threads/t/events") as stream:
        lines = stream.iter_lines()
        next(line for line in lines if line.startswith("data:"))
        assert queue(saver, {}).invoke({}, thread()) == {"jobs": {}, "reported": 0}
        next(line for line in lines if line.replace(" ", "") == "event:warning")
        warning = json.loads(next(line for line in lines if line.startswith("data:")).removeprefix("data:"))
    assert "jobs" in warning["detail"] and counted() == before + 1
    wait_until(lambda: any(namespace in line and "jobs" in line for line in gateway.logs.splitlines()), "a log line")


class Racer(CheckgateSaver):
    """Holds its first write until its rival has read the thread too."""

    def __init__(self, *arguments, line, **options):
        super().__init__(*arguments, **options)
        self.line = line
        self.started = False

    def put(self, *arguments):
        if not self.started:
            self.started = True
            self.line.wait(30)
        return super().put(*arguments)

    async def aput(self, *arguments):
        return await asyncio.to_thread(self.put, *arguments)


RACES = {
    "new thread": (None, lambda name: {"log": [name]}, False),
    "new input": (two_steps, lambda name: {"log": [name]}, False),
    "new input at the latest id": (two_steps, lambda name: {"log": [name]}, True),
    "resume": (asking, lambda name: Command(resume=name), False),
    "resume at the latest id": (asking, lambda name: Command(resume=name), True),
}


@pytest.mark.parametrize("race", RACES)
@pytest.mark.parametrize("api", ["sync", "async"])
def test_of_two_racing_workers_exactly_one_wins(gateway, namespace, saver, rest, race, api):
    rest("PUT", "guard", json={"linear": True})
    earlier, input_of, by_id = RACES[race]
    build = earlier or two_steps
    if earlier:
        build(saver).invoke({}, thread("shared"))
    config = saver.get_tuple(thread("shared")).config if by_id else thread("shared")
    line = threading.Barrier(2)

    def work(name):
        graph = build(Racer(gateway.url, namespace=namespace, line=line))
        try:
            if api == "async":
                return asyncio.run(graph.ainvoke(input_of(name), config))
            return graph.invoke(input_of(name), config)
        except GuardConflictError as error:
            return error

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(work, ["ada", "bob"]))
    [won] = [result for result in results if isinstance(result, dict)]
    [lost] = [result for result in results if isinstance(result, GuardConflictError)]
    assert "shared" in str(lost)
    assert build(saver).get_state(thread("shared")).values == won


def test_a_delta_channel_holds_the_winners_write(gateway, namespace, saver, rest):
    def build(saver):
        return chain(saver, DeltaLog, ask=lambda state: {"log": [interrupt("who?")]})

    rest("PUT", "guard", json={"linear": True})
    build(saver).invoke({"log": []}, thread())
    line = threading.Barrier(2)
    ada = []

    class Overtaken(CheckgateSaver):
        """Between its read and its writes, a rival gets as far as its first put."""

        def get_tuple(self, config):
            found = super().get_tuple(config)
            rival = build(Racer(gateway.url, namespace=namespace, line=line))
            ada.append(pool.submit(rival.invoke, Command(resume="ada"), thread()))
            wait_until(lambda: line.n_waiting == 1, "the rival's put")
            return found

    with ThreadPoolExecutor() as pool:
        try:
            with pytest.raises(GuardConflictError, match="log"):
                build(Overtaken(gateway.url, namespace=namespace)).invoke(Command(resume="bob"), thread())
        finally:
            line.wait(30)
    assert ada[0].result()["log"] == build(saver).get_state(thread()).values["log"] == ["ada"]


def ordinary_use(saver, durability):
    """Turns, a subgraph that interrupts, and every way to branch on purpose."""
    graph = chain(saver, before=logs("before"), inner=asking(None), after=logs("after"))

    def run(given, config):
        graph.invoke(given, config, durability=durability)
        return saver.get_tuple(thread()).config

    waiting = run({"log": ["one"]}, thread())
    done = run(Command(resume="yes"), thread())
    run({"log": ["two"]}, thread())
    run(Command(resume="yes"), thread())
    run({"log": ["instead of two"]}, done)
    run(Command(resume="no"), waiting)
    run(None, waiting)
    run(None, graph.update_state(done, {"log": ["edited"]}, as_node="before"))
    graph.update_state(done, None, as_node="__copy__")
    asyncio.run(graph.ainvoke({"log": ["async, instead of two"]}, done, durability=durability))
    return history(graph, thread())


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_ordinary_runs_forks_and_subgraphs_pass_untouched(saver, rest, durability):
    rest("PUT", "guard", json=STRICTEST)
    assert ordinary_use(saver, durability) == ordinary_use(InMemorySaver(), durability)


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "transcript-conflict"])
def test_delta_and_transcript_channels_pass_untouched(saver, rest, name):
    rest("PUT", "guard", json=STRICTEST)
    assert history(SCENARIOS[name](saver), thread()) == history(SCENARIOS[name](InMemorySaver()), thread())


def test_a_fork_passes_when_its_caller_reads_the_thread_meanwhile(saver, rest):
    rest("PUT", "guard", json={"linear": True})
    graph = two_steps(saver)
    graph.invoke({}, thread())
    older = graph.get_state(thread()).config
    graph.invoke({"log": ["abandoned"]}, thread())
    for _ in graph.stream({"log": ["kept"]}, older, durability="exit"):
        graph.get_state(graph.get_state(thread()).parent_config)
    assert graph.get_state(thread()).values["log"] == ["first", "second", "kept", "first", "second"]
