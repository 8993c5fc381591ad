"""The REST API, as the suites of the gateway call it."""

import socket
import time
import urllib.parse

import jwt
import ormsgpack
from prometheus_client.parser import text_string_to_metric_families

from harness import Gateway

SECRET = "a-secret-for-tests-0123456789abcdef"


def quote(text):
    return urllib.parse.quote(text, safe="")


class Wrapped(Gateway):
    """A gateway that is started through another command."""

    def __init__(self, *wrapper):
        super().__init__()
        self.wrapper = wrapper

    def command(self):
        return [*self.wrapper, *super().command()]


class Thread:
    def __init__(self, gateway, namespace, name="t"):
        self.gateway = gateway
        self.namespace = namespace
        self.name = name
        self.path = f"/v1/namespaces/{namespace}/threads/{quote(name)}"

    def through(self, gateway):
        return Thread(gateway, self.namespace, self.name)

    def get(self, route="", **query):
        return self.gateway.http.get(self.path + route, params=query)

    def post(self, route, json=None, **options):
        return self.gateway.http.post(self.path + route, json=json, **options)

    def save(self, values, *, checkpoint_ns=None, **fields):
        """Posts a checkpoint, and returns its id."""
        query = {"checkpoint_ns": checkpoint_ns} if checkpoint_ns else {}
        response = self.post("/checkpoints", {"values": values, **fields}, params=query)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def write(self, checkpoint, task, **values):
        writes = [{"channel": channel, "value": value} for channel, value in values.items()]
        response = self.post(f"/checkpoints/{quote(checkpoint)}/writes", {"task_id": task, "writes": writes})
        assert response.status_code == 201, response.text
        return response.json()

    def latest(self, **query):
        return self.get("/checkpoints/latest", **query).raise_for_status().json()

    def history(self, **query):
        return all_pages(self.gateway, f"{self.path}/checkpoints", **query)

    def delete(self):
        assert self.gateway.http.delete(self.path).status_code == 204


def all_pages(gateway, path, **query):
    items = []
    while True:
        page = gateway.http.get(path, params=query).raise_for_status().json()
        items += page["items"]
        if page["next"] is None:
            return items
        query["cursor"] = page["next"]


def assert_problem(response, status, code, mentioning=""):
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code)
    assert mentioning in problem["detail"]


def packed(value):
    return ["msgpack", ormsgpack.packb(value)]


def put(thread, checkpoint="c1", **values):
    """A saver's first checkpoint of a thread, as a batch operation."""
    return {
        "put": {
            "thread": thread,
            "id": checkpoint,
            "v": 4,
            "ts": "2027-01-04T10:00:00+00:00",
            "body": packed({"versions_seen": {}}),
            "metadata": packed({"source": "input", "step": -1}),
            "versions": dict.fromkeys(values, 1),
            "values": {channel: packed(value) for channel, value in values.items()},
        }
    }


def mint(namespace, rights, *, secret=SECRET, life=600, algorithm="HS256", **claims):
    """A token as an application's backend makes it."""
    key = jwt.Key.load(secret, algorithm) if secret else None
    return jwt.encode({"namespace": namespace, "rights": rights, "exp": time.time() + life, **claims}, key, algorithm)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def samples(gateway):
    text = gateway.http.get("/metrics").raise_for_status().text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def metric(gateway, name, **labels):
    return sum(s.value for s in samples(gateway) if s.name == name and labels.items() <= s.labels.items())


def send_head(gateway, method, path, **headers):
    """A bare connection with a small receive buffer, on which only the head of a request has been sent."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", gateway.port))
    lines = [f"{method} {path} HTTP/1.1", f"Host: {gateway.address}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection
