"""What search and following share. They are off the hot path, so they use httpx."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from ._endpoint import Endpoint


def client_options(endpoint: Endpoint, read_timeout: float) -> dict[str, Any]:
    return {
        "base_url": endpoint.origin + endpoint.path,
        "headers": endpoint.headers,
        "timeout": httpx.Timeout(endpoint.timeout, read=read_timeout),
        # Without TLS there is nothing to verify, and loading the trust store takes tens of milliseconds.
        "verify": endpoint.tls or False,
        # The batch route ignores proxy variables too.
        "trust_env": False,
    }


@contextmanager
def reaching(endpoint: Endpoint) -> Iterator[None]:
    """Turns httpx's errors into ours."""
    try:
        yield
    except httpx.TransportError as error:
        cause: BaseException = error
        while not isinstance(cause, OSError) and (deeper := cause.__cause__ or cause.__context__):
            cause = deeper
        raise endpoint.unreachable(cause if isinstance(cause, OSError) else error) from error
