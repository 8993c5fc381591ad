"""The `checkgate` binary, as a server and as a command."""

import os
import subprocess
from pathlib import Path

import httpx
import ormsgpack

from .process import Server

ROOT = Path(__file__).resolve().parents[2]


def default_binary():
    path = Path(os.environ.get("CHECKGATE_BINARY", ROOT / "target/release/checkgate")).resolve()
    assert path.is_file(), f"{path} is missing: tests/run builds it"
    return path


def _environment(extra):
    """Leaves out the developer's own settings, which could point a test at real data."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("CHECKGATE_", "PG"))}
    return {**inherited, **(extra or {})}


def checkgate(*arguments, env=None, timeout=120, **options):
    """Runs a command to its end, and returns the `CompletedProcess` with its output as text."""
    command = [default_binary(), *map(str, arguments)]
    return subprocess.run(command, env=_environment(env), capture_output=True, text=True, timeout=timeout, **options)


def bare_put(thread, id="1", *, values=None, **fields):
    """A put for the batch route, with nothing in it but what is given. Each value is `[tag, bytes]`."""
    values, empty = values or {}, ["plain", b"{}"]
    defaults = {"v": 4, "ts": "", "body": empty, "metadata": empty, "versions": dict.fromkeys(values, 1)}
    return {"put": {"thread": thread, "id": id, "values": values, **defaults, **fields}}


class Gateway(Server):
    """`Gateway("--cache-bytes", 1000, database=url, redis=url)`. With no database it is embedded, in `folder`.

    `http` is an `httpx.Client` that knows the address and the secret.
    """

    def __init__(self, *flags, database=None, redis=None, secret=None, env=None, binary=None):
        self.binary = binary or default_binary()
        super().__init__()
        self.flags = list(flags)
        self.database = database
        self.redis = redis
        self.secret = secret
        self.environment = _environment(env)
        self.url = f"http://{self.address}"
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)

    def command(self):
        named = {"--listen": self.address, "--database": self.database, "--redis": self.redis, "--secret": self.secret}
        return [self.binary, "serve", *(f"{flag}={value}" for flag, value in named.items() if value), *self.flags]

    def is_ready(self):
        try:
            return self.http.get("/readyz").is_success and (not self.redis or self.status()["mode"] == "hot")
        except httpx.TransportError:
            return False

    def status(self):
        return self.http.get("/v1/status").raise_for_status().json()

    def configure(self, namespace, **settings):
        """Replaces the settings of the namespace's policy."""
        self.http.put(f"/v1/namespaces/{namespace}/policy/settings", json=settings).raise_for_status()

    def batch(self, namespace, operations):
        """Sends operations to the batch route, and returns an `(answer, failure)` for each."""
        response = self.http.post(
            f"/v1/namespaces/{namespace}/batch",
            content=ormsgpack.packb(operations),
            headers={"Content-Type": "application/msgpack"},
        )
        body = response.raise_for_status().content
        outcomes = {}
        while body:
            end = 4 + int.from_bytes(body[:4], "big")
            for position, answer, failure in ormsgpack.unpackb(body[4:end]):
                outcomes[position] = (answer, failure)
            body = body[end:]
        return [outcomes[position] for position in range(len(operations))]

    def perform(self, namespace, operations):
        """A batch in which nothing may fail. Returns the answers."""
        outcomes = self.batch(namespace, operations)
        for operation, (_, failure) in zip(operations, outcomes, strict=True):
            assert not failure, f"{failure} for {str(operation)[:500]}"
        return [answer for answer, _ in outcomes]

    def close(self):
        self.http.close()
        super().close()
