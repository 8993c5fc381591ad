"""Seeded operations that a saver could send, drawn from the state of the reference."""

import collections
import itertools
import json

from model.reference import SPECIAL_INDEXES

THREADS = ["a", "b", "with space/and {braces}", "nul\0and ünïcode", "x" * 1000]
SCOPES = ["", "", "", "child", "child|grandchild"]
CHANNELS = ["messages", "documents", "flag", "rare", "odd\0name"]
# By path. LangGraph's forms of both are stored shorter than any other.
TASKS = {
    "~z": "task-0",
    "": "task-1",
    "~__pregel_pull, agent": "1f20843b-b334-6c17-bfff-395643c81db5",
    "~__pregel_push, 0000000001": "1F20843B-B334-6C17-BFFF-395643C81DB5",
}
TAGS = ["bytes", "bytes", "bytes", "custom+cipher"]


class Generator:
    def __init__(self, chance, reference):
        self.chance = chance
        self.reference = reference
        self.clock = itertools.count(1_000_000)
        self.slow_clock = itertools.count(1)
        self.upcoming_id = self._tick()
        self.last_puts = {}
        self.recent_values = collections.defaultdict(lambda: collections.deque(maxlen=4))

    def any_id(self, thread, ns):
        ids = self.reference.thread(thread).ids(ns)
        return self.chance.choice(ids) if ids else None

    def put(self, thread, ns, fork_rate=0.1):
        chance, stored = self.chance, self.reference.thread(thread)
        if not stored.checkpoints:
            # Only a root checkpoint reopens a deleted thread.
            ns = ""
        parent = self.any_id(thread, ns) if chance.random() < fork_rate else stored.latest.get(ns)
        base = stored.checkpoints[ns, parent] if parent else {"values": {}, "versions": {}}
        if chance.random() < 0.03:
            id = f"{next(self.slow_clock):08}"
        else:
            id, self.upcoming_id = self.upcoming_id, self._tick()
        changed = [name for name in CHANNELS if chance.random() < (0.03 if name == "rare" else 0.5)]
        # Integer versions collide between forks, which must not share their values because of it.
        version = max(base["versions"].values(), default=0) + 1
        metadata = {"run_id": f"run-{int(id) // 7}", "step": chance.randrange(4), "source": "loop"}
        put = {
            "thread": thread,
            "ns": ns,
            "id": id,
            "parent": parent,
            "v": 4,
            "ts": "2026-01-01T00:00:00+00:00",
            "body": ["opaque", chance.randbytes(8) + bytes(200)],
            "metadata": ["json", json.dumps(metadata).encode()],
            "versions": {**base["versions"], **dict.fromkeys(changed, version)},
            "values": {name: self._value(thread, base["values"].get(name)) for name in changed},
        }
        self.last_puts[thread] = put
        return "put", put

    def repeat_put(self, thread, ns):
        put = self.last_puts.get(thread)
        if put and (put["ns"], put["id"]) in self.reference.thread(thread).checkpoints:
            return "put", put
        return self.put(thread, ns)

    def put_writes(self, thread, ns):
        chance, stored = self.chance, self.reference.thread(thread)
        if ns not in stored.latest:
            return self.put(thread, ns)
        id = chance.choice([stored.latest[ns], stored.latest[ns], self.any_id(thread, ns), self.upcoming_id])
        path, task = chance.choice(list(TASKS.items()))
        channels = chance.choices([*CHANNELS, *CHANNELS, *SPECIAL_INDEXES], k=chance.randint(1, 3))
        writes = [[channel, self._value(thread, None) or ["null", b""]] for channel in channels]
        fields = {"task": task, "path": path, "writes": writes}
        return "put_writes", {"thread": thread, "ns": ns, "id": id, **fields}

    def get(self, thread, ns):
        id = self.chance.choice([None, self.any_id(thread, ns), f"{self.chance.randrange(int(self.upcoming_id)):08}"])
        return "get", {"thread": thread, "ns": ns, "id": id}

    def delta_history(self, thread, ns):
        id = self.chance.choice([None, self.any_id(thread, ns)])
        return "delta_history", {"thread": thread, "ns": ns, "id": id, "channels": ["rare", "flag", "never"]}

    def prune(self, thread, _):
        return "prune", {"thread": thread, "keep": self.chance.choice([1, 3, 20, 200])}

    def delete(self, thread, _):
        return "delete", {"thread": thread}

    def query(self, thread, ns):
        """The fields of a `list`."""
        step = ["json", json.dumps({"step": self.chance.randrange(4)}).encode()]
        options = {"thread": thread, "ns": ns, "before": self.any_id(thread, ns), "filter": step}
        odds = {"thread": 0.8, "ns": 0.5, "before": 0.3, "filter": 0.3}
        return {name: value for name, value in options.items() if self.chance.random() < odds[name]}

    def _tick(self):
        return f"{next(self.clock):08}"

    def _value(self, thread, own):
        """Mostly an edit of `own`. Graphs also pass on what another channel or a task just had, as it is or edited."""
        chance, recent = self.chance, self.recent_values[thread]
        if recent and chance.random() < (0.05 if own else 0.5):
            passed = chance.choice(recent)
            value = chance.choice([passed, self._edit(passed)])
        else:
            value = self._edit(own)
        if value:
            recent.append(value)
        return value

    def _edit(self, blob):
        """The ways a channel changes: it grows, loses its front, is edited, replaced or emptied."""
        chance = self.chance
        tag, old = blob or (chance.choice(TAGS), b"")
        new = chance.randbytes(chance.choice([0, 1, 30, 300])) * chance.choice([1, 1, 4])
        at = chance.randint(0, len(old))
        edits = {
            (tag, old + new): 30,
            (tag, old[at:] + new): 2,
            (tag, old[:at]): 1,
            (tag, old[:at] + new + old[at + 20 :]): 6,
            (chance.choice(TAGS), new): 1,
            None: 1,
        }
        [edited] = chance.choices(list(edits), edits.values())
        return edited and list(edited)
