"""Every route of the OpenAPI document, with every kind of token."""

import json

import ormsgpack
import pytest

from access.conftest import PREVIOUS_SECRET
from harness import ROOT
from rest.api import SECRET, bearer, mint

RIGHTS = ["read", "write", "saver", "admin"]
N = "/v1/namespaces/{namespace}"
T = N + "/threads/{thread}"

# What each route needs: the narrowest scope that may call it, and the least rights.
NEEDS = {
    ("GET", "/healthz"): None,
    ("GET", "/readyz"): None,
    ("GET", "/metrics"): ("gateway", "read"),
    ("GET", "/v1/status"): ("gateway", "read"),
    ("GET", "/v1/namespaces"): ("any", "read"),
    ("GET", f"{N}/threads"): ("namespace", "read"),
    ("GET", f"{N}/events"): ("namespace", "read"),
    ("GET", f"{N}/dead-letters"): ("namespace", "read"),
    ("POST", f"{N}/batch"): ("thread", "saver"),
    ("GET", f"{N}/policy"): ("namespace", "admin"),
    ("PUT", f"{N}/policy"): ("namespace", "admin"),
    ("DELETE", f"{N}/policy"): ("namespace", "admin"),
    ("GET", f"{N}/policy/settings"): ("namespace", "admin"),
    ("PUT", f"{N}/policy/settings"): ("namespace", "admin"),
    ("POST", f"{N}/policy/rollback"): ("namespace", "admin"),
    ("GET", f"{N}/guard"): ("namespace", "admin"),
    ("PUT", f"{N}/guard"): ("namespace", "admin"),
    ("DELETE", f"{N}/guard"): ("namespace", "admin"),
    ("GET", T): ("thread", "read"),
    ("DELETE", T): ("thread", "write"),
    ("GET", f"{T}/events"): ("thread", "read"),
    ("GET", f"{T}/checkpoints"): ("thread", "read"),
    ("POST", f"{T}/checkpoints"): ("thread", "write"),
    ("GET", f"{T}/checkpoints/latest"): ("thread", "read"),
    ("GET", f"{T}/checkpoints/{{id}}"): ("thread", "read"),
    ("POST", f"{T}/checkpoints/{{id}}/writes"): ("thread", "write"),
    ("POST", f"{T}/copy"): ("namespace", "write"),
    ("POST", f"{T}/prune"): ("thread", "write"),
    ("POST", f"{T}/sync"): ("thread", "write"),
}

# A token's namespace and thread, and the scopes that it reaches on the thread `mine` of `ours`.
SCOPES = [
    ("*", None, {"any", "gateway", "namespace", "thread"}),
    ("ours", None, {"any", "namespace", "thread"}),
    ("ours", "mine", {"any", "thread"}),
    ("ours", "mine2", {"any"}),
    ("ours2", None, {"any"}),
    ("ours2", "mine", {"any"}),
]

INVALID = {
    "none": {},
    "a wrong secret": bearer(SECRET + "x"),
    "another scheme": {"Authorization": f"Basic {SECRET}"},
    "expired": bearer(mint("*", "admin", life=-1)),
    "signed with another secret": bearer(mint("*", "admin", secret="y" * 32)),
    "unsigned": bearer(mint("*", "admin", secret=None, algorithm="none")),
}


def verdict(client, method, route, **options):
    path = route.format(namespace="ours", thread="mine", id="c1")
    body = {"target": "another"} if route.endswith("/copy") else None
    # A batch names its threads in its operations, each of which is refused by itself.
    batch = ormsgpack.packb([{"get": {"thread": "mine"}}]) if route.endswith("/batch") else None
    with client.stream(method, path, json=body, content=batch, **options) as response:
        assert response.status_code < 500
        if batch and response.is_success:
            [[_, _, failure]] = ormsgpack.unpackb(response.read()[4:])
            return {"forbidden": 403}[failure["code"]] if failure else "allowed"
        return response.status_code if response.status_code in (401, 403) else "allowed"


def test_the_table_has_every_route():
    paths = json.loads((ROOT / "openapi/checkgate.json").read_text())["paths"]
    assert set(NEEDS) == {(method.upper(), route) for route, item in paths.items() for method in item}


@pytest.mark.parametrize(("method", "route"), NEEDS)
def test_every_token(stranger, method, route):
    needs = NEEDS[method, route]
    for kind, headers in INVALID.items():
        assert verdict(stranger, method, route, headers=headers) == (401 if needs else "allowed"), kind
    for token in (SECRET, PREVIOUS_SECRET, mint("*", "admin", secret=PREVIOUS_SECRET)):
        assert verdict(stranger, method, route, headers=bearer(token)) == "allowed"
    for namespace, thread, reach in SCOPES:
        for rights in RIGHTS:
            token = mint(namespace, rights, **({"thread": thread} if thread else {}))
            allowed = not needs or (needs[0] in reach and RIGHTS.index(rights) >= RIGHTS.index(needs[1]))
            expected = "allowed" if allowed else 403
            assert verdict(stranger, method, route, headers=bearer(token)) == expected, (namespace, thread, rights)
            if needs:
                in_query = verdict(stranger, method, route, params={"token": token})
                assert in_query == (expected if route.endswith("/events") else 401), (namespace, thread, rights)
