"""Every other feature at a usual size and at ten times that, to find what grows faster than its job."""

import contextlib
import json
import statistics
import time
from urllib.parse import urlencode

import ormsgpack

from harness import checkgate

from .. import direct
from ..bench import drain
from ..report import Table, duration, times, verdict
from ..stream import Stream

# By how much a feature's job grows with ten times the data.
SAME, TENFOLD = 1, 10
# Room for noise and for caches that the larger size no longer fits.
ALLOWANCE = 2
RARE = 10


def wide_threads(bench):
    """search, filters, export and import, at 10,000 and 100,000 threads"""
    yield _table(bench, "threads", bench.size(10_000, 20), _Threads)


def wide_checkpoints(bench):
    """history, deltas, transcripts, replay, copy and prune, at 1,000 and 10,000 checkpoints"""
    yield _table(bench, "checkpoints", bench.size(1000, 20), _Checkpoints)


def wide_values(bench):
    """put, append, get, rendering and events, at values of 2 and 20 MB"""
    yield _table(bench, "KB in a value", bench.size(2000, 10), _Values)


def _table(bench, unit, usual, kind):
    small, large = (list(kind(bench, count).measure()) for count in (usual, 10 * usual))
    table = Table(f"By the number of {unit}", "Feature", f"{usual:,}", f"{10 * usual:,}", "Growth", "Target")
    for (feature, job, before), (_, _, after) in zip(small, large, strict=True):
        limit = job * ALLOWANCE
        growth = after / before
        table.add(feature, duration(before), duration(after), times(growth), verdict(f"under {limit}x", growth < limit))
    return table


class _Data:
    """One namespace at one size. `measure` fills it and yields `(feature, growth of its job, seconds)`."""

    def __init__(self, bench, count):
        self.bench = bench
        self.count = count
        self.gateway = bench.gateway
        self.namespace = f"size-{count}"
        self.caller = direct.Caller(self.gateway, self.namespace)
        bench.start(contextlib.closing(self.caller))

    def fill(self, operations):
        started = time.perf_counter()
        direct.fill(self.gateway, self.namespace, operations)
        drain(self.gateway)
        return time.perf_counter() - started

    def once(self, action):
        seconds = self.caller.timed(action)
        drain(self.gateway)
        return seconds

    def repeated(self, action):
        return statistics.median(self.caller.timed(action) for _ in range(self.bench.options.rounds))

    def get(self, path, **query):
        return json.loads(self.caller.request("GET", f"{path}?{urlencode(query)}"))

    def count_listed(self, **query):
        total, cursor = 0, None
        while True:
            page = self.caller.call({"list": {**query, "cursor": cursor}})
            total += len(page["items"])
            if not (cursor := page["next"]):
                return total

    def transfers(self, check):
        """`check(caller)` is given the imported namespace."""
        archive = self.gateway.folder / f"{self.namespace}.archive"
        official = self.bench.postgres.create_database()
        for name, place, options in [
            ("an archive", archive, []),
            ("the official tables", official, ["--language=python"]),
        ]:
            yield (
                f"Export to {name}",
                TENFOLD,
                self._command("export", "--to", place, "--namespace", self.namespace, *options),
            )
            target = f"{self.namespace}-from-{name.split()[-1]}"
            yield f"Import from {name}", TENFOLD, self._command("import", "--from", place, "--namespace", target)
            drain(self.gateway)
            with contextlib.closing(direct.Caller(self.gateway, target)) as caller:
                check(caller)

    def _command(self, *arguments):
        started = time.perf_counter()
        done = checkgate(*arguments, "--gateway", self.gateway.url, timeout=3600)
        assert done.returncode == 0, done.stderr
        return time.perf_counter() - started


def _expect(actual, expected):
    assert actual == expected, f"{str(actual)[:200]} is not {str(expected)[:200]}"


class _Threads(_Data):
    """The oldest ten threads are interrupted and carry a rare tag, so that a scan by last change finds them last."""

    def operations(self):
        for number in range(self.count):
            thread = f"thread-{number}"
            metadata = {"tag": "rare" if number < RARE else "common", "run_id": f"run-{number}"}
            yield direct.put(thread, 0, {"state": self.bench.prose(500)}, metadata=metadata)
            if number < RARE:
                yield direct.put_writes(thread, 0, "__interrupt__", [{"value": "Go on?"}])

    def search(self, **query):
        return self.repeated(lambda: _expect(len(self.get("/threads", limit=RARE, **query)["items"]), RARE))

    def measure(self):
        yield "Write and sync them", TENFOLD, self.fill(list(self.operations()))
        yield "Search: the newest ten", SAME, self.search()
        yield "Search: the ten interrupted", SAME, self.search(status="interrupted")
        yield "Search: ten by metadata", SAME, self.search(metadata='{"tag": "rare"}')
        first_page = {"list": {"limit": RARE}}
        yield (
            "List across threads: the first ten",
            SAME,
            self.repeated(lambda: _expect(len(self.caller.call(first_page)["items"]), RARE)),
        )
        yield "List across threads: all", TENFOLD, self.once(lambda: _expect(self.count_listed(), self.count))
        rare = direct.blob({"tag": "rare"})
        yield (
            "List across threads: ten by filter",
            TENFOLD,
            self.once(lambda: _expect(self.count_listed(filter=rare), RARE)),
        )
        last = {"get": {"thread": f"thread-{self.count - 1}"}}
        yield from self.transfers(lambda caller: _expect(caller.call(last)["values"], self.caller.call(last)["values"]))
        one_run = {"delete_for_runs": {"runs": ["run-0"]}}
        yield "Delete one run", SAME, self.caller.timed(lambda: _expect(self.caller.call(one_run)["removed"], 1))


class _Checkpoints(_Data):
    """Three threads, each with a new 300 characters in every step: as a value, a delta channel and a transcript."""

    def plain(self, steps):
        return [direct.put("plain", step, {"state": self.bench.prose(300)}) for step in steps]

    def delta(self):
        for step in range(self.count):
            counters = {"counters_since_delta_snapshot": {"log": [step, step]}}
            yield direct.put("delta", step, {"log": None}, metadata=counters)
            yield direct.put_writes("delta", step, "log", [self.bench.prose(300)])

    def transcript(self):
        for step in range(self.count):
            entry = [step + 1, f"message-{step}", direct.blob(self.bench.prose(300))]
            write = {"id": "transcript", "base": step, "head": step + 1, "changed": True, "entries": [entry]}
            yield direct.put("transcript", step, {}, transcripts={"messages": write}, versions={"messages": step + 1})

    async def first_cursor(self):
        with contextlib.closing(await Stream.open(self.gateway, self.namespace, "plain")) as stream:
            return (await stream.next("snapshot")).id

    async def replay(self, cursor):
        started = time.perf_counter()
        query = "?" + urlencode({"after": cursor})
        with contextlib.closing(await Stream.open(self.gateway, self.namespace, "plain", query)) as stream:
            for step in range(1, self.count):
                _expect((await stream.next("checkpoint")).data["id"], direct.checkpoint_id(step))
        return time.perf_counter() - started

    def measure(self):
        call, count = self.caller.call, self.count
        self.fill(self.plain([0]))
        cursor = self.bench.run(self.first_cursor())
        yield "Write and sync them", TENFOLD, self.fill(self.plain(range(1, count)))
        yield "Write and sync a delta channel", TENFOLD, self.fill(list(self.delta()))
        yield "Write and sync a transcript", TENFOLD, self.fill(list(self.transcript()))

        old = {"get": {"thread": "plain", "id": direct.checkpoint_id(count // 2)}}
        yield "Get an old checkpoint", SAME, self.repeated(lambda: _expect(call(old)["id"], old["get"]["id"]))
        page = "/threads/plain/checkpoints"
        yield "History: ten, as JSON", SAME, self.repeated(lambda: _expect(len(self.get(page, limit=10)["items"]), 10))
        yield "History: all", TENFOLD, self.repeated(lambda: _expect(self.count_listed(thread="plain"), count))
        first = direct.blob({"step": 0})
        yield (
            "History: one by filter",
            TENFOLD,
            self.repeated(lambda: _expect(self.count_listed(thread="plain", filter=first), 1)),
        )
        deltas = {"delta_history": {"thread": "delta", "channels": ["log"]}}
        yield "Delta history", TENFOLD, self.repeated(lambda: _expect(len(call(deltas)["log"]["writes"]), count - 1))
        entries = {"get_transcript": {"thread": "transcript", "id": "transcript", "head": count}}
        yield "Transcript", TENFOLD, self.repeated(lambda: _expect(len(call(entries)["entries"]), count))
        yield "Replay events", TENFOLD, self.bench.run(self.replay(cursor))

        for thread in ("delta", "transcript"):
            call({"delete": {"thread": thread}})
        yield from self.transfers(lambda caller: _expect(caller.call(old)["values"], call(old)["values"]))
        yield "Copy", TENFOLD, self.once(lambda: call({"copy": {"thread": "plain", "target": "copy"}}))
        prune = {"prune": {"thread": "copy", "keep": 1}}
        yield "Prune", TENFOLD, self.once(lambda: _expect(call(prune)["removed"], count - 1))
        yield "Delete", TENFOLD, self.once(lambda: call({"delete": {"thread": "plain"}}))
        _expect(self.count_listed(), 1)


class _Values(_Data):
    """A list of messages of about 1 KB each."""

    def read(self, messages):
        stored = self.caller.call({"get": {"thread": "large"}})["values"]["messages"]
        _expect(ormsgpack.unpackb(stored[1]), messages)

    async def follow(self, appended, last):
        """Until the snapshot has come, and from the start of an append until its event has."""
        started = time.perf_counter()
        with contextlib.closing(await Stream.open(self.gateway, self.namespace, "large")) as stream:
            await stream.next("snapshot")
            opened = time.perf_counter()
            self.caller.call(appended)
            _expect([step["value"] for step in (await stream.next("checkpoint")).data["patch"]], [last])
        return opened - started, time.perf_counter() - opened

    def measure(self):
        messages = [{"type": "ai", "content": self.bench.prose(980)} for _ in range(self.count + 2)]
        first, second, third = (
            direct.put("large", step, {"messages": messages[: self.count + step]}) for step in range(3)
        )
        yield "Put", TENFOLD, self.caller.timed(self.caller.call, first)
        yield "Put with one more message", TENFOLD, self.caller.timed(self.caller.call, second)
        drain(self.gateway)
        yield "Get", TENFOLD, self.repeated(lambda: self.read(messages[:-1]))
        latest = "/threads/large/checkpoints/latest"
        yield (
            "Get as JSON",
            TENFOLD,
            self.repeated(lambda: _expect(self.get(latest)["values"]["messages"], messages[:-1])),
        )
        snapshot, event = self.bench.run(self.follow(third, messages[-1]))
        yield "Open a stream", TENFOLD, snapshot
        yield "One more message, to its event", TENFOLD, event
        body = json.dumps({"values": {"messages": messages}})
        yield (
            "Post as JSON",
            TENFOLD,
            self.caller.timed(self.caller.request, "POST", "/threads/posted/checkpoints", body),
        )
        self.caller.call({"delete": {"thread": "posted"}})
        get = {"get": {"thread": "large"}}
        yield from self.transfers(lambda caller: _expect(caller.call(get)["values"], self.caller.call(get)["values"]))
