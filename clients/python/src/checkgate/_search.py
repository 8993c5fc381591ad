"""Thread search."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict

import httpx

from ._endpoint import Endpoint
from ._failures import from_response, unexpected
from ._paging import Pages
from ._rest import client_options, reaching
from ._retries import aretrying, retrying

Status = Literal["idle", "interrupted"]


class ThreadSummary(TypedDict):
    thread_id: str
    status: Status
    latest_id: str | None
    metadata: dict[str, Any]
    checkpoints: int
    bytes: int
    created_at: str
    updated_at: str
    durability: Literal["hot", "durable"]
    dead_letter: bool


def pages_of(
    status: Status | None, metadata: Mapping[str, Any] | None, changed_since: datetime | None, limit: int | None
) -> Pages:
    query: dict[str, Any] = {}
    if status is not None:
        query["status"] = status
    if metadata:
        query["metadata"] = json.dumps(dict(metadata))
    if changed_since is not None:
        query["changed_since"] = max(0, int(changed_since.timestamp() * 1000))
    return Pages(query, limit)


def search(endpoint: Endpoint, pages: Pages) -> Iterator[ThreadSummary]:
    def fetch(query: dict[str, Any]) -> Any:
        with reaching(endpoint):
            return _page(http.get("/threads", params=query))

    with httpx.Client(**client_options(endpoint, endpoint.timeout)) as http:
        while pages.next:
            yield from pages.take(retrying(endpoint, fetch, pages.next))


async def asearch(endpoint: Endpoint, pages: Pages) -> AsyncIterator[ThreadSummary]:
    async def fetch(query: dict[str, Any]) -> Any:
        with reaching(endpoint):
            return _page(await http.get("/threads", params=query))

    async with httpx.AsyncClient(**client_options(endpoint, endpoint.timeout)) as http:
        while pages.next:
            for thread in pages.take(await aretrying(endpoint, fetch, pages.next)):
                yield thread


def _page(response: httpx.Response) -> Any:
    if response.status_code != 200:
        raise from_response(response.status_code, response.content)
    try:
        return response.json()
    except ValueError as error:
        raise unexpected(f"HTTP 200 {response.content[:200]!r}") from error
