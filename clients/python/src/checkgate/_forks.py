"""Tells a run that branches from an older checkpoint on purpose from one that lost a race.

Their puts look alike; their reads differ. LangGraph starts a run that names a checkpoint by reading it and then the
latest, and any other run by reading the latest alone. It saves in a copy of the same context. So a put is a deliberate
fork if this context asked for its parent by id and has not since seen that parent as the latest.
"""

from contextvars import ContextVar

# A few, since the caller of a stream may read other checkpoints before the run first saves.
_REMEMBERED = 16

_named: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("checkgate_named_checkpoints", default=())


def note_read(thread: str, checkpoint_id: str, *, by_id: bool) -> None:
    read = (thread, checkpoint_id)
    named = _named.get()
    if by_id and read not in named:
        _named.set((read, *named[: _REMEMBERED - 1]))
    elif not by_id and read in named:
        _named.set(tuple(other for other in named if other != read))


def is_deliberate(thread: str, parent: str | None) -> bool:
    return (thread, parent) in _named.get()
