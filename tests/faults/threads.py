"""Short forms of the REST calls that the fault tests make."""

from faults.ledger import SLOW_FLUSH

NAMESPACE = "/v1/namespaces/faults"
NO_FLUSH = {**SLOW_FLUSH, "flush_ms": 60_000}


def configure(gateway, settings):
    gateway.configure("faults", **settings)


def post(gateway, thread, **values):
    return gateway.http.post(f"{NAMESPACE}/threads/{thread}/checkpoints", json={"values": values})


def save(gateway, thread, **values):
    """Returns the write's durability."""
    response = post(gateway, thread, **values)
    assert response.status_code == 201, response.text
    return response.json()["durability"]


def get(gateway, thread):
    return gateway.http.get(f"{NAMESPACE}/threads/{thread}/checkpoints/latest")


def latest(gateway, thread):
    response = get(gateway, thread)
    assert response.status_code == 200, response.text
    return response.json()["values"]


def history(gateway, thread):
    """The values of each checkpoint, oldest first."""
    response = gateway.http.get(f"{NAMESPACE}/threads/{thread}/checkpoints", params={"limit": 1000})
    assert response.status_code == 200, response.text
    return [item["values"] for item in reversed(response.json()["items"])]


def sync(gateway, thread):
    gateway.http.post(f"{NAMESPACE}/threads/{thread}/sync").raise_for_status()


def assert_retryable(response, code):
    assert (response.status_code, response.json()["code"]) == (503, code)
    assert "Retry-After" in response.headers
