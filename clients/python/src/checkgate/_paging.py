"""Walks a listing page by page, so that a long one never sits in memory."""

from typing import Any

_PAGE_ITEMS = 100


class Pages:
    """`next` is the query of the next page, or None once the limit or the end is reached."""

    def __init__(self, query: dict[str, Any], limit: int | None) -> None:
        self._left = limit
        self.next = self._sized(query)

    def take(self, page: dict[str, Any]) -> list[Any]:
        assert self.next is not None
        items: list[Any] = page["items"]
        if self._left is not None:
            self._left -= len(items)
        self.next = None if page["next"] is None else self._sized({**self.next, "cursor": page["next"]})
        return items

    def _sized(self, query: dict[str, Any]) -> dict[str, Any] | None:
        size = _PAGE_ITEMS if self._left is None else min(self._left, _PAGE_ITEMS)
        return {**query, "limit": size} if size > 0 else None
