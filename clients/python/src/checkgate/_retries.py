"""Keeps a call going through a restart or failover."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ._endpoint import Endpoint
from .errors import UnavailableError

_FIRST_PAUSE = 0.025
_LONGEST_PAUSE = 1.0

# Drawing from the global generator would disturb an application that seeds it.
_jitter = random.SystemRandom()

Request = TypeVar("Request")


class Retries:
    """The pauses between the attempts of one call, from its first failure on."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._deadline = time.monotonic() + endpoint.retry_seconds
        self._pause = 0.0

    def pause_after(self, error: UnavailableError) -> float:
        """How long to wait before the next attempt. Raises `error` once the time is up."""
        # The first retry is always made, and at once: the usual cause is a connection that was closed while idle.
        if not self._pause:
            self._pause = _FIRST_PAUSE
            return 0.0
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise error
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return min(left, pause * _jitter.uniform(0.5, 1.0))


def retrying(endpoint: Endpoint, attempt: Callable[[Request], Any], request: Request) -> Any:
    retries = None
    while True:
        try:
            return attempt(request)
        except UnavailableError as error:
            retries = retries or Retries(endpoint)
            pause = retries.pause_after(error)
        time.sleep(pause)


async def aretrying(endpoint: Endpoint, attempt: Callable[[Request], Awaitable[Any]], request: Request) -> Any:
    retries = None
    while True:
        try:
            return await attempt(request)
        except UnavailableError as error:
            retries = retries or Retries(endpoint)
            pause = retries.pause_after(error)
        await asyncio.sleep(pause)
