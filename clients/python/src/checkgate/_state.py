"""A thread's latest state, kept up to date from its events."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ._patch import patched

# A task keeps only its last write to each of these, and they sort in this order before its other writes.
_SPECIAL_CHANNELS = {"__resume__": -4, "__interrupt__": -3, "__scheduled__": -2, "__error__": -1}
# Writes can run ahead of their checkpoint, which may never come.
_CHECKPOINTS_AWAITED = 10_000

Write = dict[str, Any]


@dataclass(frozen=True)
class ThreadState:
    """The latest checkpoint as plain JSON data, as the REST API gives it.

    Successive states share the parts that did not change, so copy a value before changing it.
    """

    id: str | None = None
    """None while the thread has no checkpoint."""
    parent_id: str | None = None
    created_at: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    unresolved: dict[str, Literal["delta", "encrypted", "opaque"]] = field(default_factory=dict)
    """Channels that exist but are not in `values`, because only a saver can rebuild them."""
    metadata: dict[str, Any] = field(default_factory=dict)
    pending_writes: list[Write] = field(default_factory=list)
    """What the tasks of the next step have written so far."""

    @property
    def interrupts(self) -> list[Write]:
        """The `__interrupt__` writes of the tasks that have not finished."""
        finished = {write["task_id"] for write in self.pending_writes if write["channel"] not in _SPECIAL_CHANNELS}
        return [w for w in self.pending_writes if w["channel"] == "__interrupt__" and w["task_id"] not in finished]


class Tracker:
    def __init__(self) -> None:
        self._state = ThreadState()
        # What the next patch applies to. After a checkpoint on a side branch, that is not the latest.
        self._base: dict[str, Any] = {}
        self._early_writes: dict[str, list[Write]] = {}

    def accept(self, name: str, event: dict[str, Any]) -> ThreadState | None:
        """The new state, or None if the event leaves it as it is."""
        match name:
            case "snapshot":
                return self._restart(_state_of(event, event["values"], event["pending_writes"]))
            case "deleted":
                return self._restart(ThreadState())
            case "checkpoint":
                return self._advance(event)
            case "writes":
                return self._record(event["checkpoint_id"], event["writes"])
        return None

    def _restart(self, state: ThreadState) -> ThreadState:
        self._state = state
        self._base = state.values
        self._early_writes.clear()
        return state

    def _advance(self, event: dict[str, Any]) -> ThreadState | None:
        self._base = patched({} if event["base_id"] is None else self._base, event["patch"])
        writes = self._early_writes.pop(event["id"], [])
        if not event["latest"]:
            return None
        if event["id"] == self._state.id:
            writes = self._state.pending_writes
        self._state = _state_of(event, self._base, writes)
        return self._state

    def _record(self, checkpoint_id: str, writes: list[Write]) -> ThreadState | None:
        if checkpoint_id == self._state.id:
            self._state = replace(self._state, pending_writes=_merged(self._state.pending_writes, writes))
            return self._state
        early = self._early_writes
        early[checkpoint_id] = _merged(early.get(checkpoint_id, []), writes)
        if len(early) > _CHECKPOINTS_AWAITED:
            del early[next(iter(early))]
        return None


def _state_of(event: dict[str, Any], values: dict[str, Any], writes: list[Write]) -> ThreadState:
    return ThreadState(
        event["id"], event["parent_id"], event["created_at"], values, event["unresolved"], event["metadata"], writes
    )


def _merged(known: list[Write], new: list[Write]) -> list[Write]:
    replaced = {(write["task_id"], write["channel"]) for write in new if write["channel"] in _SPECIAL_CHANNELS}
    kept = [write for write in known if (write["task_id"], write["channel"]) not in replaced]
    return sorted(kept + new, key=lambda w: (w["task_path"], w["task_id"], _SPECIAL_CHANNELS.get(w["channel"], 0)))
