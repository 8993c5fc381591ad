"""The LangGraph saver. It serializes and sends; every storage rule lives in the gateway."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _Transcript, _TranscriptRef

from . import _answers, _follow, _forks, _operations, _search
from ._client import Client
from ._endpoint import Endpoint
from ._paging import Pages
from ._search import Status, ThreadSummary
from ._state import ThreadState
from ._versions import Version, next_version
from ._wire import Operation
from .errors import CheckgateError

_PRUNES_AT_ONCE = 100


class CheckgateSaver(BaseCheckpointSaver[Any]):
    """Stores checkpoints in a Checkgate gateway.

    One object serves the sync and the async API, from any thread or event loop and after a fork. It connects on first
    use and closes its connections when it is collected. A call returns only once the gateway has acknowledged it.

    Args:
        url: The gateway, such as `http://127.0.0.1:7411`, with the path prefix of a proxy if there is one.
        namespace: The tenant or application that the threads belong to.
        token: The gateway's secret, or a token with saver rights.
        serde: The serializer of channel values and writes.
        retry_seconds: How long a call keeps trying after its first failure, through a restart or failover.
        timeout: How many seconds of silence from the gateway count as a failure.
    """

    def __init__(
        self,
        url: str,
        *,
        namespace: str = "default",
        token: str | None = None,
        serde: SerializerProtocol | None = None,
        retry_seconds: float = 30.0,
        timeout: float = 20.0,
    ) -> None:
        super().__init__(serde=serde)
        self._client = Client(Endpoint(url, namespace, token, timeout, retry_seconds))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        get = _operations.get(config)
        return self._found(get, self._client.call(get))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        get = _operations.get(config)
        return self._found(get, await self._client.acall(get))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        pages = Pages(_operations.list_query(config, filter, before), limit)
        while pages.next:
            for stored in pages.take(self._client.call({"list": pages.next})):
                yield _answers.checkpoint_tuple(self.serde, stored)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        pages = Pages(_operations.list_query(config, filter, before), limit)
        while pages.next:
            for stored in pages.take(await self._client.acall({"list": pages.next})):
                yield _answers.checkpoint_tuple(self.serde, stored)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        put = _operations.put(self.serde, config, checkpoint, metadata, new_versions)
        try:
            self._client.call(put)
        except CheckgateError as error:
            if error.code != "whole_state_needed":
                raise
            self._client.call(_operations.with_whole_state(self.serde, put, checkpoint))
        return _saved(put)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        put = _operations.put(self.serde, config, checkpoint, metadata, new_versions)
        try:
            await self._client.acall(put)
        except CheckgateError as error:
            if error.code != "whole_state_needed":
                raise
            await self._client.acall(_operations.with_whole_state(self.serde, put, checkpoint))
        return _saved(put)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._client.call(_operations.put_writes(self.serde, config, writes, task_id, task_path))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await self._client.acall(_operations.put_writes(self.serde, config, writes, task_id, task_path))

    def delete_thread(self, thread_id: str) -> None:
        self._client.call(_operations.delete(thread_id))

    async def adelete_thread(self, thread_id: str) -> None:
        await self._client.acall(_operations.delete(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._client.call(_operations.delete_for_runs(run_ids))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._client.acall(_operations.delete_for_runs(run_ids))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._client.call(_operations.copy(source_thread_id, target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._client.acall(_operations.copy(source_thread_id, target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for operation in _operations.prune(thread_ids, strategy):
            self._client.call(operation)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        operations = _operations.prune(thread_ids, strategy)
        for start in range(0, len(operations), _PRUNES_AT_ONCE):
            await asyncio.gather(*map(self._client.acall, operations[start : start + _PRUNES_AT_ONCE]))

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return _answers.delta_history(self.serde, self._client.call(_operations.delta_history(config, channels)))

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return _answers.delta_history(self.serde, await self._client.acall(_operations.delta_history(config, channels)))

    def get_transcript(self, *, config: RunnableConfig, ref: _TranscriptRef) -> _Transcript:
        return _answers.transcript(self.serde, ref, self._client.call(_operations.get_transcript(config, ref)))

    async def aget_transcript(self, *, config: RunnableConfig, ref: _TranscriptRef) -> _Transcript:
        return _answers.transcript(self.serde, ref, await self._client.acall(_operations.get_transcript(config, ref)))

    def get_next_version(self, current: Version | None, channel: None) -> Version:
        return next_version(current)

    def search_threads(
        self,
        *,
        status: Status | None = None,
        metadata: Mapping[str, Any] | None = None,
        changed_since: datetime | None = None,
        limit: int | None = None,
    ) -> Iterator[ThreadSummary]:
        """The namespace's threads, last changed first. The latest checkpoint's metadata must contain `metadata`."""
        return _search.search(self._client.endpoint, _search.pages_of(status, metadata, changed_since, limit))

    def asearch_threads(
        self,
        *,
        status: Status | None = None,
        metadata: Mapping[str, Any] | None = None,
        changed_since: datetime | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[ThreadSummary]:
        """`search_threads`, for `async for`."""
        return _search.asearch(self._client.endpoint, _search.pages_of(status, metadata, changed_since, limit))

    def follow(self, thread_id: str, *, checkpoint_ns: str = "") -> Generator[ThreadState, None, None]:
        """Yields the thread's state now and after each change, through restarts of the gateway, until it is closed."""
        return _follow.follow(self._client.endpoint, _operations.thread_name(thread_id), checkpoint_ns)

    def afollow(self, thread_id: str, *, checkpoint_ns: str = "") -> AsyncGenerator[ThreadState, None]:
        """`follow`, for `async for`."""
        return _follow.afollow(self._client.endpoint, _operations.thread_name(thread_id), checkpoint_ns)

    def _found(self, get: Operation, stored: dict[str, Any] | None) -> CheckpointTuple | None:
        if stored is None:
            return None
        _forks.note_read(stored["thread"], stored["id"], by_id=get["get"]["id"] is not None)
        return _answers.checkpoint_tuple(self.serde, stored)


def _saved(put: Operation) -> RunnableConfig:
    fields = put["put"]
    return _answers.config_of(fields["thread"], fields["ns"], fields["id"])
