"""The two commands, pointed at one namespace of one gateway."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from checkgate import CheckgateSaver
from harness import Gateway, checkgate, program


@dataclass
class Side:
    gateway: Gateway
    namespace: str

    def run(self, *arguments, **options):
        return checkgate(*arguments, "--gateway", self.gateway.url, "--namespace", self.namespace, **options)

    def succeed(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def fail(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 1, result.stdout + result.stderr
        return result.stderr

    def saver(self, **options):
        return CheckgateSaver(self.gateway.url, namespace=self.namespace, **options)

    def for_node(self):
        return {"url": self.gateway.url, "namespace": self.namespace}

    def threads(self):
        """The number of checkpoints of each thread."""
        counts, parameters = {}, {"limit": 1000}
        while parameters.get("cursor", True):
            response = self.gateway.http.get(f"/v1/namespaces/{self.namespace}/threads", params=parameters)
            page = response.raise_for_status().json()
            counts |= {thread["thread_id"]: thread["checkpoints"] for thread in page["items"]}
            parameters["cursor"] = page["next"]
        return counts

    def post(self, thread, values, **fields):
        path = f"/v1/namespaces/{self.namespace}/threads/{thread}/checkpoints"
        return self.gateway.http.post(path, json={"values": values, **fields}).raise_for_status().json()["id"]


def node(*steps):
    """Runs `(saver, action)` steps of agent.mjs, and returns their results."""
    command = [program("node"), Path(__file__).with_name("agent.mjs"), json.dumps(steps)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
