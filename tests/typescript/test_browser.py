"""The installed package's browser helper, on Chromium's own EventSource."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Gateway, checkgate, wait_until
from typescript.app import MESSAGES, THREAD, agent

SECRET = "a-secret-for-the-browser-tests-0123456789"
FOLLOW = """async (options) => {
  const { followThread } = await import("/node_modules/checkgate/dist/browser/index.js");
  Object.assign(window, { states: [], connections: [], errors: [] });
  window.follower = followThread({
    threadId: "chat/1",
    token: window.newToken,
    onState: (state) => states.push(state),
    onConnection: (connected) => connections.push(connected),
    onError: (error) => errors.push(error.name),
    ...options,
  });
}"""
FIELDS = ("id", "parent_id", "created_at", "values", "unresolved", "metadata", "pending_writes")


@pytest.fixture
def site(app, page):
    """Serves the application to the page, and gives the flag that lets it call a gateway."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=app)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        page.goto(origin)
        yield f"--cors-origin={origin}"
        server.shutdown()


def token(*flags):
    return checkgate("token", f"--secret={SECRET}", "--namespace=default", *flags).stdout.strip()


def post(gateway, **body):
    return gateway.http.post(f"{THREAD}/checkpoints", json=body).raise_for_status().json()["id"]


def assert_catches_up(page, gateway):
    latest = gateway.http.get(f"{THREAD}/checkpoints/latest").json()
    expected = {field: latest[field] for field in FIELDS}
    wait_until(lambda: page.evaluate("follower.state") == expected, f"the page to hold {expected}")
    return expected


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_run_is_followed_through_a_restart(app, site, page, start, postgres, redis, ending):
    stores = {"database": postgres.create_database(), "redis": redis.url} if ending == "kill" else {}
    gateway = start(Gateway(site, secret=SECRET, **stores))
    page.evaluate(FOLLOW, {"url": gateway.url, "token": token("--thread=chat/1")})
    page.wait_for_function("follower.state?.id === null")
    with agent(app, gateway.url, SECRET) as go_on:
        page.wait_for_function("follower.state.values.messages?.length === 2")
        getattr(gateway, ending)()
        page.wait_for_function("connections.at(-1) === false")
        go_on()
        gateway.start()

    state = assert_catches_up(page, gateway)
    assert [message["content"] for message in state["values"]["messages"]] == MESSAGES
    assert [write["channel"] for write in state["pending_writes"]] == ["__interrupt__"]
    stored = gateway.http.get(f"{THREAD}/checkpoints?limit=100").json()["items"]
    seen = list(dict.fromkeys(page.evaluate("states.map((state) => state.id)")))
    assert seen == [None, *(checkpoint["id"] for checkpoint in reversed(stored))]
    assert page.evaluate("[connections[0], connections.at(-1), errors]") == [True, True, []]


def test_side_branches_odd_keys_and_deletion(site, page, start):
    gateway = start(Gateway(site))
    first = post(gateway, id="b", values={"kept": {"big": list(range(100))}, "odd": {}})
    page.evaluate(FOLLOW, {"url": gateway.url})
    assert_catches_up(page, gateway)
    post(gateway, id="c", values={"n": 1})
    post(gateway, id="a", parent_id=first, values={"side": True}, remove=["odd"])
    post(gateway, id="d", values={"n": 2})
    assert assert_catches_up(page, gateway)["values"].keys() == {"kept", "odd", "n"}
    assert page.evaluate("states.map((state) => state.id)") == ["b", "c", "d"]
    assert page.evaluate("states[0].values.kept === states[2].values.kept")

    post(gateway, id="e", values={"__proto__": {"polluted": True}})
    page.wait_for_function("follower.state.id === 'e'")
    assert page.evaluate("[Object.hasOwn(states[3].values, '__proto__'), 'polluted' in states[3].values]") == [
        True,
        False,
    ]

    gateway.http.delete(THREAD).raise_for_status()
    page.wait_for_function("follower.state.id === null")
    post(gateway, values={"fresh": True})
    assert assert_catches_up(page, gateway)["values"] == {"fresh": True}


def test_an_expired_token_is_renewed(site, page, start):
    gateway = start(Gateway(site, secret=SECRET))
    lifetimes = ["3s"]
    page.expose_function("newToken", lambda: token(f"--expires={lifetimes.pop() if lifetimes else '1h'}"))
    page.evaluate(FOLLOW, {"url": gateway.url})
    page.wait_for_function("connections.includes(false) || errors.length")
    post(gateway, values={"n": 1})
    assert_catches_up(page, gateway)


def test_refusals_are_reported(site, page, start):
    gateway = start(Gateway(site, secret=SECRET))
    page.evaluate(FOLLOW, {"url": gateway.url, "token": token("--thread=another")})
    page.wait_for_function("errors.length")
    assert page.evaluate("[errors, states]") == [["AccessError"], []]
    for bad in [{"threadId": ""}, {"threadId": ".."}, {"checkpointNs": "*"}]:
        with pytest.raises(Exception, match="invalid_request"):
            page.evaluate(FOLLOW, {"url": gateway.url, **bad})
