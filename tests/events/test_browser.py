"""A real `EventSource`, with nothing but the browser's own reconnection."""

import json

from langchain_core.messages import HumanMessage
from langgraph.types import Command

import support_chat
from checkgate import CheckgateSaver
from events.stream import Event, Mirror
from harness import Gateway, wait_until
from rest.api import SECRET, Thread, mint

LISTEN = """(url) => {
  window.heard = [];
  const source = new EventSource(url);
  for (const name of ["snapshot", "checkpoint", "interrupt", "reset"]) {
    source.addEventListener(name, (event) => heard.push([name, event.lastEventId, event.data]));
  }
}"""


def test_an_event_source_follows_a_run_through_a_restart_and_a_crash(start, postgres, redis, page):
    gateway = start(Gateway(database=postgres.create_database(), redis=redis.url, secret=SECRET))
    thread, config = Thread(gateway, "app", "user-1"), support_chat.thread(1)
    saver = CheckgateSaver(gateway.url, namespace="app", token=mint("app", "saver"))
    graph = support_chat.build_graph(saver, asynchronous=False)
    page.goto(f"{gateway.url}/healthz")
    page.evaluate(LISTEN, f"{thread.path}/events?token={mint('app', 'read', thread=thread.name)}")
    wait_until(lambda: page.evaluate("heard.length"), "the snapshot")

    graph.invoke({"messages": [HumanMessage(support_chat.QUESTION)]}, config)
    gateway.restart()
    graph.invoke({"messages": [HumanMessage(support_chat.REFUND)]}, config)
    wait_until(lambda: page.evaluate("heard.some(([name]) => name === 'interrupt')"), "the interrupt")
    gateway.kill()
    gateway.start()
    graph.invoke(Command(resume=True), config)

    latest = thread.latest()
    has_latest = "(id) => heard.some(([, , data]) => JSON.parse(data).id === id)"
    wait_until(lambda: page.evaluate(has_latest, latest["id"]), "the last checkpoint")
    mirror, heard = Mirror(), page.evaluate("heard")
    for name, cursor, data in heard:
        mirror.take(Event(name, cursor, json.loads(data), len(data)))
    assert [name for name, *_ in heard if name != "checkpoint"] == ["snapshot", "interrupt"]
    assert sorted(mirror.ids) == sorted(item["id"] for item in thread.history(values="false"))
    assert mirror.values[latest["id"]] == latest["values"]
