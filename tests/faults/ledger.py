"""A steady load that records what was acknowledged, and what each read was entitled to see."""

import collections
import contextlib
import dataclasses
import json
import random
import threading
import time
import uuid

import ormsgpack
import psycopg

from faults import checks
from faults.client import PATIENCE_SECONDS, Refused, RoundRobin, retry
from harness import sql, wait_until
from rest.api import all_pages

WRITERS = 8
READERS = 2
THINK_SECONDS = 0.02
# How many writes each of a pair of writers makes in a thread before they start a brand-new one.
THREAD_LIFETIMES = [400, 100, 25, 10]
SLOW_FLUSH = {"flush_ms": 2000, "batch_size": 100_000}


@dataclasses.dataclass
class Write:
    thread: str
    writer: str
    number: int
    id: str
    acknowledged_at: float
    has_pending_write: bool = False


@dataclasses.dataclass
class Read:
    thread: str
    entitled_to: dict
    saw: dict


class Ledger:
    """Runs its load from entry to exit, in a namespace of its own with a 2 s flush window."""

    def __init__(self, gateways, database, seed=0):
        self.gateways = gateways
        self.database = database
        self.seed = seed
        self.namespace = f"ledger-{uuid.uuid4().hex[:8]}"
        self.path = f"/v1/namespaces/{self.namespace}"
        self.writes = []
        self.reads = []
        self.holes = []
        self.audits = 0
        self.errors = []
        self._newest = collections.defaultdict(dict)
        self._counts = {f"writer-{index}": 0 for index in range(WRITERS)}
        self._stopping = threading.Event()
        self._workers = []

    def __enter__(self):
        self.gateways[0].configure(self.namespace, **SLOW_FLUSH)
        for index, writer in enumerate(self._counts):
            self._spawn(self._keep_writing, writer, index // 2)
        for index in range(READERS):
            self._spawn(self._keep_reading, random.Random(f"{self.seed}/{index}"))
        self._spawn(self._keep_auditing)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for worker in self._workers:
            worker.join()

    def wait_for_service(self, writes=5):
        """Returns once every writer has had this many more writes acknowledged."""
        before = dict(self._counts)

        def served():
            checks.no_client_saw_an_error(self)
            return all(self._counts[writer] >= count + writes for writer, count in before.items())

        wait_until(served, "every writer to be served", timeout=60)

    def probe(self, gateway):
        """Sends one gateway a read and a write of each busy thread, and waits for as long as it takes."""
        for thread in {write.thread for write in self.writes[-WRITERS:]}:
            self._spawn(self._probe, gateway, self._read, thread)
            self._spawn(self._probe, gateway, self._write, thread, f"probe-{uuid.uuid4().hex[:8]}", 1)

    def verify(self, gateway):
        """Runs every check against the history that this gateway serves."""
        histories = {thread: self._history(gateway, thread) for thread in self._newest}
        checks.run_all(self, histories)

    def _history(self, gateway, thread):
        path = f"{self.path}/threads/{thread}/checkpoints"
        if gateway.http.get(path, params={"limit": 1}).status_code == 404:
            return []
        return all_pages(gateway, path, limit=1000)[::-1]

    def _spawn(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except Exception as error:
                self.errors.append(error)

        self._workers.append(threading.Thread(target=run, daemon=True))
        self._workers[-1].start()

    def _probe(self, gateway, request, *arguments):
        with contextlib.closing(RoundRobin([gateway], PATIENCE_SECONDS)) as client:
            retry(lambda: request(client, *arguments))

    def _keep_writing(self, writer, pair):
        with contextlib.closing(RoundRobin(self.gateways)) as client:
            while not self._stopping.wait(THINK_SECONDS):
                generation, done = divmod(self._counts[writer], THREAD_LIFETIMES[pair])
                self._step(client, f"pair-{pair}-{generation}", writer, done + 1)

    def _step(self, client, thread, writer, number):
        write = retry(lambda: self._write(client, thread, writer, number))
        if number % 3 == 0:
            retry(lambda: self._add_pending_write(client, write))
        self._counts[writer] += 1

    def _write(self, client, thread, writer, number):
        body = json.dumps({"values": {writer: number}, "metadata": {"writer": writer, "number": number}})
        key = {"Idempotency-Key": f"{writer}/{number}"}
        status, content = client.send("POST", f"{self.path}/threads/{thread}/checkpoints", body, key)
        assert status in (200, 201), (thread, status, content)
        write = Write(thread, writer, number, json.loads(content)["id"], time.monotonic())
        self._newest[thread][writer] = number
        self.writes.append(write)
        return write

    def _add_pending_write(self, client, write):
        value = ["plain", str(write.number).encode()]
        operation = {"thread": write.thread, "id": write.id, "task": write.writer, "writes": [["result", value]]}
        body = ormsgpack.packb([{"put_writes": operation}])
        status, content = client.send("POST", f"{self.path}/batch", body, {"Content-Type": "application/msgpack"})
        assert status == 200, (status, content)
        [[_, _, failure]] = ormsgpack.unpackb(content[4:])
        if failure:
            assert failure["retry"], failure
            raise Refused(failure)
        write.has_pending_write = True
        return write

    def _keep_reading(self, chance):
        with contextlib.closing(RoundRobin(self.gateways)) as client:
            while not self._stopping.wait(THINK_SECONDS / 2):
                candidates = self.writes if chance.random() < 0.2 else self.writes[-WRITERS:]
                if candidates:
                    with contextlib.suppress(Refused):
                        self._read(client, chance.choice(candidates).thread)

    def _read(self, client, thread):
        entitled_to = dict(self._newest[thread])
        status, content = client.send("GET", f"{self.path}/threads/{thread}/checkpoints/latest")
        assert status in (200, 404), (thread, status, content)
        read = Read(thread, entitled_to, json.loads(content)["values"] if status == 200 else {})
        self.reads.append(read)
        return read

    def _keep_auditing(self):
        while not self._stopping.wait(0.25):
            with contextlib.suppress(psycopg.OperationalError):
                self.audit()

    def audit(self):
        """Notes each thread whose records in SQL are not numbered densely from the start."""
        self.holes += sql(
            self.database,
            """SELECT t.id, min(r.seq), max(r.seq), count(*)
               FROM checkgate.threads t JOIN checkgate.records r ON r.thread = t.id
               WHERE t.namespace = %s GROUP BY t.id
               HAVING min(r.seq) > 1 OR count(*) <> max(r.seq) - min(r.seq) + 1""",
            [self.namespace],
        )
        self.audits += 1
