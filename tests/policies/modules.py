"""Small policies in the text format, and a namespace's routes."""

import hashlib
import json
from dataclasses import dataclass

from harness import ROOT, Gateway
from rest.api import metric

SHIPPED = ROOT / "policies/wasm"
#: Longer than any input of a trial.
POISON = "x" * 300


def answering(answer, *, items="", on_poison=""):
    """Always gives `answer`, but for the thread POISON first runs `on_poison`."""
    text = json.dumps(answer)
    return f"""(module {items}
        (memory (export "memory") 1)
        (data (i32.const 0) {json.dumps(text)})
        (func (export "alloc") (param i32) (result i32) (i32.const 20000))
        (func (export "decide_v1") (param i32 i32) (result i64)
            (if (i32.gt_u (local.get 1) (i32.const {len(POISON)})) (then {on_poison}))
            (i64.const {len(text)})))""".encode()


def shipped(name):
    return (SHIPPED / f"{name}.wasm").read_bytes()


def digest(module):
    return hashlib.sha256(module).hexdigest()


def counted(gateway, name, **labels):
    return metric(gateway, f"checkgate_policy_{name}_total", **labels)


@dataclass
class Tenant:
    gateway: Gateway
    name: str

    def request(self, method, path, **options):
        return self.gateway.http.request(method, f"/v1/namespaces/{self.name}/{path}", **options)

    def json(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def policy(self):
        return self.json("GET", "policy")

    def install(self, module, settings=None):
        query = {} if settings is None else {"settings": json.dumps(settings, ensure_ascii=False)}
        return self.json("PUT", "policy", content=module, params=query)

    def configure(self, **settings):
        return self.json("PUT", "policy/settings", json=settings)

    def roll_back(self, **body):
        return self.json("POST", "policy/rollback", json=body)

    def post(self, thread="t", **values):
        return self.request("POST", f"threads/{thread}/checkpoints", json={"values": values or {"n": 1}})

    def durability(self, thread="t"):
        """Writes, and tells how the write was acknowledged."""
        response = self.post(thread)
        assert response.status_code == 201, response.text
        return response.json()["durability"]

    def exists(self, thread):
        status = self.request("GET", f"threads/{thread}/checkpoints/latest").status_code
        assert status in (200, 404)
        return status == 200

    def history(self, thread):
        return self.json("GET", f"threads/{thread}/checkpoints")["items"]
