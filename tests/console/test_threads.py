"""A person who debugs an agent: finds its thread, watches it and reads its past."""

import json
import re

from playwright.sync_api import expect

from console import agent
from console.agent import Chat
from harness import Gateway, bare_put, wait_until


def test_a_run_is_followed_live_from_its_interrupt(open_console, gateway, namespace):
    console = open_console(gateway)
    console.visit()
    expect(console.page.get_by_text("No threads yet")).to_be_visible()
    chat = Chat(gateway, namespace, "order-4821").reach_approval()
    console.threads.filter(has_text="interrupted").click()

    said = [agent.WHERE, "look_up_order", "Leeds", agent.ON_ITS_WAY, agent.REFUND, agent.OFFER]
    expect(console.messages).to_contain_text(said)
    expect(console.panel).not_to_contain_text(agent.WAIT)
    expect(console.panel).to_contain_text(re.compile("Waiting for an answer.*Approve this refund"))

    chat.approve()
    expect(console.messages).to_contain_text([*said, agent.REFUNDED])
    expect(console.selected).to_contain_text("approve")
    expect(console.page.get_by_text("interrupted", exact=True)).to_have_count(0)


def test_the_history_shows_forks_subgraphs_and_changes(console, namespace):
    Chat(console.gateway, namespace, "order").reach_approval()
    console.page.set_viewport_size({"width": 1280, "height": 1100})
    console.visit(thread="order")
    subgraph = console.rows.filter(has=console.page.locator("circle.nested"))
    fork = console.rows.filter(has=console.page.locator("circle.branch"))
    expect(subgraph.locator(".name")).to_have_text(["price", "check_policy", "__start__", "input"])
    expect(fork.locator(".name")).to_have_text(["agent", "__start__", "input"])

    fork.first.click()
    expect(console.panel).to_contain_text(agent.WAIT)
    console.view("Changes")
    expect(console.panel.get_by_role("heading")).to_have_text(["messages[5] added"])
    expect(console.panel.get_by_role("insertion")).to_contain_text("You are welcome.")

    subgraph.first.click()
    for _ in ("as clicked", "from the address alone"):
        expect(console.panel.get_by_role("heading")).to_have_text(["refund.amount added"])
        expect(console.selected).to_contain_text("price")
        console.page.reload()

    console.page.get_by_label("Subgraphs").uncheck()
    expect(fork).to_have_count(3)
    expect(subgraph).to_have_count(0)


def test_threads_are_found_by_id_metadata_and_status(console, namespace):
    console.post("invoice-1", {"n": 1}, metadata={"user": "Ana Lima", "plan": 3})
    console.post("a=b", {"n": 1}, metadata={"user": "bo", "plan": 3})
    Chat(console.gateway, namespace, "order").say(agent.REFUND)
    console.visit()
    for typed, found in {
        " VOICE ": ["invoice-1"],
        "user=bo": ["a=b"],
        'plan = 3 user="Ana Lima"': ["invoice-1"],
        "a=b": ["a=b"],
        '{"plan": 3}': ["a=b", "invoice-1"],
        "": ["order", "a=b", "invoice-1"],
    }.items():
        console.search.fill(typed)
        expect(console.thread_names).to_have_text(found)
    console.button("Interrupted").click()
    expect(console.thread_names).to_have_text(["order"])


def test_a_checkpoint_is_shown_as_hot_until_it_is_synced(console):
    console.configure(flush_ms=60_000)
    console.post("job", {"n": 1})
    sync = f"{console.path('job')}/sync"
    console.gateway.http.post(sync).raise_for_status()
    # A search of the namespace would sync the thread.
    console.page.route(f"**{console.base}/threads?*", lambda route: route.fulfill(json={"items": [], "next": None}))
    console.visit(thread="job")
    expect(console.rows.locator("circle.durable")).to_have_count(1)

    console.post("job", {"n": 2})
    expect(console.rows.first).to_contain_text("hot")
    expect(console.rows.locator("circle.durable")).to_have_count(1)
    console.gateway.http.post(sync).raise_for_status()
    expect(console.rows.locator("circle.durable")).to_have_count(2)
    expect(console.region("Thread").get_by_text("hot", exact=True)).to_have_count(0)


def test_stored_text_stays_text_and_numbers_stay_as_written(console):
    markup = '<img src="/missing.png"><b>bold</b>'
    thread = f"a/b?c#d&e=%20+ü {markup}"
    parts = [{"type": "text", "text": markup}, {"type": "image_url", "image_url": {"url": "/missing.png"}}]
    message = {"role": markup, "name": markup, "content": parts, "tool_calls": [{"name": markup, "args": {markup: 1}}]}
    values = json.dumps({"messages": [message], markup: markup, "__proto__": {"kept": True}, "numbers": "NUMBERS"})
    numbers = ["9007199254740993", "1.10", "1e400", "-0"]
    body = f'{{"values": {values}, "metadata": {json.dumps({"source": markup})}}}'
    body = body.replace('"NUMBERS"', f"[{','.join(numbers)}]")
    console.gateway.http.post(f"{console.path(thread)}/checkpoints", content=body).raise_for_status()

    console.visit()
    console.threads.click()
    expect(console.page.get_by_role("heading", level=1)).to_have_text(thread)
    expect(console.steps).to_have_text([markup])
    for view, shown in {
        "Conversation": markup,
        "Details": "<b>bold</b>",
        "Changes": "__proto__",
        "State": "kept",
    }.items():
        console.view(view)
        expect(console.panel).to_contain_text(shown)
        expect(console.page.locator("main :is(img, b)")).to_have_count(0)
    expect(console.panel.locator("details", has_text="numbers").locator(".literal")).to_have_text(numbers)

    with console.page.expect_download() as download:
        console.button("Download as JSON").click()
    assert json.loads(download.value.path().read_text(), parse_int=str, parse_float=str)["values"]["numbers"] == numbers


def test_a_closed_branch_shows_false_and_zero_and_marks_what_it_leaves_out(console):
    console.post("job", {"jobs": [{"done": False, "tries": 0, "steps": [1], "error": None}]})
    console.visit(thread="job")
    expect(console.panel.locator(".preview")).to_have_text("{done: false, tries: 0, steps: […], …}")


def test_a_long_history_is_paged_and_only_partly_drawn(console):
    def put(step):
        metadata = ["plain", json.dumps({"source": "loop", "step": step}).encode()]
        parent = f"{step - 1:05}" if step else None
        state = {"versions": {"n": step + 1}, "values": {"n": ["plain", b"%d" % step]}}
        return bare_put("long", f"{step:05}", parent=parent, metadata=metadata, **state)

    for start in (0, 750):
        console.gateway.perform(console.namespace, [put(step) for step in range(start, start + 750)])

    console.visit(thread="long")
    expect(console.selected).to_contain_text("step 1499")
    assert not [url for url in console.requested if "cursor=" in url]
    console.visit(thread="long", checkpoint="00007")
    expect(console.selected).to_contain_text("step 7")
    expect(console.selected).to_be_in_viewport()
    expect(console.panel.locator(".literal")).to_have_text("7")
    assert console.rows.count() < 50


def test_a_watched_thread_outlasts_a_restart_a_prune_and_a_delete(open_console, start):
    gateway = start(Gateway())
    console = open_console(gateway)
    console.post("job", {"n": 1})
    console.visit(thread="job")
    expect(console.connection).to_have_text("live")
    expect(console.rows).to_have_count(1)
    gateway.stop()
    expect(console.connection).to_have_text("offline")
    gateway.start()
    console.post("job", {"n": 2})
    expect(console.rows).to_have_count(2)
    expect(console.panel.locator(".literal")).to_have_text("2")

    gateway.http.post(f"{console.path('job')}/prune", json={"keep_last": 1}).raise_for_status()
    expect(console.rows).to_have_count(1)
    gateway.http.delete(console.path("job")).raise_for_status()
    expect(console.page.get_by_text("This thread has no checkpoints")).to_be_visible()
    console.post("job", {"n": 3})
    expect(console.panel.locator(".literal")).to_have_text("3")

    console.visit("policy")
    wait_until(lambda: gateway.status()["streams"] == 0, "the page to close its streams")


def test_it_works_by_keyboard(console):
    for thread in ("old", "new"):
        for n in (1, 2):
            console.post(thread, {thread: n})
    console.page.goto(f"{console.gateway.url}/console")
    keyboard = console.page.keyboard
    expect(console.search).to_be_visible()
    keyboard.press("Tab")
    keyboard.press("Enter")
    keyboard.type(console.namespace)
    keyboard.press("Enter")
    expect(console.thread_names).to_have_text(["new", "old"])
    for key in ("/", "ArrowDown", "ArrowDown", "Enter"):
        keyboard.press(key)
    expect(console.rows).to_have_count(2)
    for key in ("Tab", "Tab", "ArrowDown"):
        keyboard.press(key)
    expect(console.panel.locator(".leaf")).to_have_text("old1")
    for key in ("Tab", "ArrowRight"):
        keyboard.press(key)
    expect(console.panel.get_by_role("heading")).to_have_text("old added")


def test_it_fits_a_narrow_window_in_light_and_dark(console):
    page = console.page
    console.post("t" * 1000, {"messages": [{"role": "user", "content": "w" * 5000}]})
    page.set_viewport_size({"width": 360, "height": 700})
    overflowing = (
        "[...document.querySelectorAll('html, main, [role=tabpanel]')].some(e => e.scrollWidth > e.clientWidth)"
    )
    for name, query, ready in (
        ("operations", {}, console.region("Backlog")),
        ("policy", {}, console.region("Module")),
        ("threads", {"thread": "t" * 1000}, console.messages),
    ):
        console.visit(name, **query)
        expect(ready).to_be_visible()
        assert not page.evaluate(overflowing), name
    page.get_by_role("link", name="All threads").click()
    expect(console.threads).to_be_visible()

    light, dark = "rgb(246, 247, 249)", "rgb(14, 17, 22)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    console.button("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
