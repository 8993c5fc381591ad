"""The store as plain dictionaries: every checkpoint whole, with no tiers and no differences."""

import copy
import dataclasses
import json

SPECIAL_INDEXES = {"__error__": -1, "__scheduled__": -2, "__interrupt__": -3, "__resume__": -4}


@dataclasses.dataclass
class Thread:
    checkpoints: dict = dataclasses.field(default_factory=dict)
    """By `(ns, id)`."""
    writes: dict = dataclasses.field(default_factory=dict)
    """By `(ns, id)`, then by `(task, index)`."""
    latest: dict = dataclasses.field(default_factory=dict)
    """An id by `ns`."""

    def ids(self, ns):
        return sorted(id for scope, id in self.checkpoints if scope == ns)

    def remove(self, doomed):
        for key in doomed:
            del self.checkpoints[key]
            self.writes.pop(key, None)
        for ns, id in list(self.latest.items()):
            if (ns, id) in doomed:
                del self.latest[ns]
                if ids := self.ids(ns):
                    self.latest[ns] = ids[-1]
        return len(doomed)


def metadata(checkpoint):
    return json.loads(checkpoint["metadata"][1])


class Reference:
    """Each method takes an operation's fields, and returns what the gateway must answer."""

    def __init__(self):
        self.threads = {}

    def thread(self, name):
        return self.threads.setdefault(name, Thread())

    def put(self, thread, ns, id, parent, values, versions, **fields):
        stored = self.thread(thread)
        if (ns, id) in stored.checkpoints:
            return
        inherited = stored.checkpoints[ns, parent]["values"] if parent else {}
        whole = {name: value for name, value in {**inherited, **values}.items() if value and name in versions}
        stored.checkpoints[ns, id] = {
            "ns": ns,
            "id": id,
            "parent": parent,
            "values": whole,
            "versions": versions,
            **fields,
        }
        if id > stored.latest.get(ns, "") or parent == stored.latest[ns]:
            stored.latest[ns] = id

    def put_writes(self, thread, ns, id, task, path, writes):
        rows = self.thread(thread).writes.setdefault((ns, id), {})
        for position, (channel, value) in enumerate(writes):
            index = SPECIAL_INDEXES.get(channel, position)
            if index < 0 or (task, index) not in rows:
                rows[task, index] = [task, channel, value, path, index]

    def get(self, thread, ns, id=None):
        stored = self.thread(thread)
        key = (ns, id or stored.latest.get(ns))
        if key not in stored.checkpoints:
            return None
        writes = sorted(stored.writes.get(key, {}).values(), key=lambda row: (row[3], row[0], row[4]))
        return {**stored.checkpoints[key], "thread": thread, "writes": writes, "transcripts": {}, "sends": []}

    def list(self, thread=None, ns=None, before=None, filter=None):
        wanted = json.loads(filter[1]).items() if filter else {}.items()
        found = [
            self.get(name, scope, id)
            for name, stored in list(self.threads.items())
            for (scope, id), checkpoint in stored.checkpoints.items()
            if thread in (None, name)
            and ns in (None, scope)
            and (before is None or id < before)
            and wanted <= metadata(checkpoint).items()
        ]
        return sorted(found, key=lambda checkpoint: checkpoint["id"], reverse=True)

    def delta_history(self, thread, ns, id, channels):
        return {channel: self._channel_history(thread, ns, id, channel) for channel in channels}

    def _channel_history(self, thread, ns, id, channel):
        writes, seed = [], None
        checkpoint = self.get(thread, ns, id)
        while not seed and checkpoint and checkpoint["parent"]:
            if checkpoint := self.get(thread, ns, checkpoint["parent"]):
                writes = [row for row in checkpoint["writes"] if row[1] == channel] + writes
                seed = checkpoint["values"].get(channel)
        return {"writes": writes, "seed": seed}

    def delete(self, thread):
        self.threads.pop(thread, None)

    def copy(self, thread, target):
        self.threads[target] = copy.deepcopy(self.thread(thread))

    def delete_for_runs(self, runs):
        removed = 0
        for stored in self.threads.values():
            removed += stored.remove(
                {key for key, item in stored.checkpoints.items() if metadata(item)["run_id"] in runs}
            )
        return {"removed": removed}

    def prune(self, thread, keep):
        stored = self.thread(thread)
        kept = {(ns, id) for ns, latest in stored.latest.items() for id in [latest, *stored.ids(ns)[-keep:]]}
        return {"removed": stored.remove(stored.checkpoints.keys() - kept)}
