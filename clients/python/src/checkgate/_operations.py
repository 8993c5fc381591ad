"""LangGraph's arguments as batch operations."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _TranscriptRef, _TranscriptWrite

from . import _forks
from ._blobs import dump_body, dump_readable, dump_value
from ._failures import invalid
from ._wire import Operation

_TRANSCRIPT_TYPES = (_TranscriptWrite, _TranscriptRef)


def thread_name(thread_id: object) -> str:
    if thread_id is None or thread_id == "":
        raise invalid('thread_id is missing or empty; pass {"configurable": {"thread_id": "..."}} as the config')
    return str(thread_id)


def _address(config: RunnableConfig) -> dict[str, Any]:
    configurable = config.get("configurable") or {}
    checkpoint_id = configurable.get("checkpoint_id")
    return {
        "thread": thread_name(configurable.get("thread_id")),
        "ns": configurable.get("checkpoint_ns") or "",
        "id": str(checkpoint_id) if checkpoint_id else None,
    }


def get(config: RunnableConfig) -> Operation:
    return {"get": _address(config)}


def put(
    serde: SerializerProtocol,
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    new_versions: ChannelVersions,
) -> Operation:
    fields = _address(config)
    body: dict[str, Any] = dict(checkpoint)
    state = body.pop("channel_values")
    parent = fields["parent"] = fields["id"]
    fields["id"] = body.pop("id")
    fields["v"] = body.pop("v")
    fields["ts"] = body.pop("ts")
    fields["versions"] = body.pop("channel_versions")
    fields["body"] = dump_body(serde, body)
    fields["metadata"] = dump_readable(get_serializable_checkpoint_metadata(config, metadata))
    transcripts = {
        channel: _transcript(serde, value, channel in new_versions)
        for channel, value in state.items()
        if isinstance(value, _TRANSCRIPT_TYPES)
    }
    if transcripts:
        fields["transcripts"] = transcripts
    fields["values"] = _values(serde, state, new_versions, transcripts)
    if _forks.is_deliberate(fields["thread"], parent):
        fields["fork"] = True
    return {"put": fields}


def with_whole_state(serde: SerializerProtocol, operation: Operation, checkpoint: Checkpoint) -> Operation:
    """The same put with every channel's value, for a gateway that lacks the parent."""
    fields = operation["put"]
    unsent = [channel for channel in fields["versions"] if channel not in fields["values"]]
    rest = _values(serde, checkpoint["channel_values"], unsent, fields.get("transcripts", {}))
    return {"put": {**fields, "values": fields["values"] | rest, "whole": True}}


def _values(
    serde: SerializerProtocol, state: Mapping[str, Any], channels: Iterable[str], transcripts: Mapping[str, Any]
) -> dict[str, tuple[str, bytes] | None]:
    return {
        channel: dump_value(serde, channel, state[channel]) if channel in state else None
        for channel in channels
        if channel not in transcripts
    }


def _transcript(serde: SerializerProtocol, value: _TranscriptWrite | _TranscriptRef, changed: bool) -> dict[str, Any]:
    if isinstance(value, _TranscriptRef):
        value = _TranscriptWrite(value.transcript_id, value.head, value.head)
    return {
        "id": value.transcript_id,
        "base": value.base,
        "head": value.head,
        "changed": changed,
        "entries": [(entry.seq, entry.message_id, serde.dumps_typed(entry.value)) for entry in value.entries],
        "parent": value.parent_transcript_id,
        "fork_seq": value.fork_seq,
    }


def put_writes(
    serde: SerializerProtocol, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
) -> Operation:
    fields = _address(config)
    if fields["id"] is None:
        raise invalid("writes need the checkpoint_id that they belong to in the config")
    fields["task"] = task_id
    fields["path"] = task_path
    fields["writes"] = [(channel, dump_value(serde, channel, value)) for channel, value in writes]
    return {"put_writes": fields}


def list_query(
    config: RunnableConfig | None, filter: Mapping[str, Any] | None, before: RunnableConfig | None
) -> dict[str, Any]:
    query: dict[str, Any] = {}
    if config is not None:
        query = _address(config)
        query["ns"] = config["configurable"].get("checkpoint_ns")
    if before and (before_id := before["configurable"].get("checkpoint_id")):
        query["before"] = str(before_id)
    if filter:
        query["filter"] = dump_readable(filter)
    return query


def delta_history(config: RunnableConfig, channels: Sequence[str]) -> Operation:
    return {"delta_history": {**_address(config), "channels": list(channels)}}


def get_transcript(config: RunnableConfig, ref: _TranscriptRef) -> Operation:
    return {"get_transcript": {**_address(config), "id": ref.transcript_id, "head": ref.head}}


def delete(thread_id: str) -> Operation:
    return {"delete": {"thread": thread_name(thread_id)}}


def delete_for_runs(run_ids: Sequence[str]) -> Operation:
    return {"delete_for_runs": {"runs": [str(run_id) for run_id in _several("run_ids", run_ids)]}}


def copy(source_thread_id: str, target_thread_id: str) -> Operation:
    return {"copy": {"thread": thread_name(source_thread_id), "target": thread_name(target_thread_id)}}


def prune(thread_ids: Sequence[str], strategy: str) -> list[Operation]:
    threads = [thread_name(thread_id) for thread_id in _several("thread_ids", thread_ids)]
    if strategy == "keep_latest":
        return [{"prune": {"thread": thread, "keep": 1}} for thread in threads]
    if strategy == "delete":
        return [delete(thread) for thread in threads]
    raise invalid(f'strategy must be "keep_latest" or "delete", not {strategy!r}')


def _several(name: str, ids: Sequence[str]) -> Sequence[str]:
    # Taken letter by letter, "12" would erase "1" and "2".
    if isinstance(ids, str):
        raise invalid(f"{name} must be a list of ids, such as [{ids!r}]")
    return ids
