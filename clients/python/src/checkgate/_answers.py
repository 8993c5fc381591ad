"""The gateway's answers as LangGraph's types."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory, PendingWrite
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import TASKS, _Transcript, _TranscriptEntry, _TranscriptRef

from ._blobs import load_body, load_readable, load_value
from ._versions import next_version


def config_of(thread: str, ns: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}


def checkpoint_tuple(serde: SerializerProtocol, stored: dict[str, Any]) -> CheckpointTuple:
    thread, ns, parent, versions = stored["thread"], stored["ns"], stored["parent"], stored["versions"]
    values = {channel: load_value(serde, blob) for channel, blob in stored["values"].items()}
    for channel, ref in stored["transcripts"].items():
        values[channel] = _TranscriptRef(*ref)
    if stored["sends"]:
        values[TASKS] = [load_value(serde, blob) for blob in stored["sends"]]
        versions[TASKS] = max(versions.values()) if versions else next_version(None)

    body = stored["body"]
    checkpoint: Any = load_body(serde, body) if body else {"versions_seen": {}, "updated_channels": None}
    checkpoint["v"] = stored["v"]
    checkpoint["id"] = stored["id"]
    checkpoint["ts"] = stored["ts"]
    checkpoint["channel_values"] = values
    checkpoint["channel_versions"] = versions
    return CheckpointTuple(
        config_of(thread, ns, stored["id"]),
        checkpoint,
        load_readable(stored["metadata"]),
        config_of(thread, ns, parent) if parent else None,
        _writes(serde, stored["writes"]),
    )


def delta_history(serde: SerializerProtocol, channels: dict[str, Any]) -> dict[str, DeltaChannelHistory]:
    histories: dict[str, DeltaChannelHistory] = {}
    for channel, stored in channels.items():
        histories[channel] = {"writes": _writes(serde, stored["writes"])}
        if stored["seed"] is not None:
            histories[channel]["seed"] = load_value(serde, stored["seed"])
    return histories


def transcript(serde: SerializerProtocol, ref: _TranscriptRef, stored: dict[str, Any]) -> _Transcript:
    entries = [
        _TranscriptEntry(seq, message_id, load_value(serde, blob)) for seq, message_id, blob in stored["entries"]
    ]
    return _Transcript(ref.transcript_id, entries, stored["has_later_entries"])


def _writes(serde: SerializerProtocol, writes: list[Any]) -> list[PendingWrite]:
    return [(task, channel, load_value(serde, blob)) for task, channel, blob, _, _ in writes]
