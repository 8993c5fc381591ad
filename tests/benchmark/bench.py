"""What a section is given: the options, an event loop, and servers that start on first use."""

import asyncio
import contextlib
import uuid
from functools import cached_property

import uvloop

from harness import Gateway, Postgres, Redis, wait_until

from .text import Prose


class Bench:
    """Each section gets its own, so that no section's data or background work reaches the next."""

    def __init__(self, options):
        self.options = options
        self.prose = Prose()
        self._resources = contextlib.ExitStack()
        self.start = self._resources.enter_context
        self.run = self.start(asyncio.Runner(loop_factory=uvloop.new_event_loop)).run

    def size(self, full, quick):
        return quick if self.options.quick else full

    @cached_property
    def postgres(self):
        return self.start(Postgres())

    @cached_property
    def redis(self):
        return self.start(Redis())

    @cached_property
    def gateway(self):
        return self.start(Gateway(database=self.postgres.create_database(), redis=self.redis.url))

    @cached_property
    def replica(self):
        """A second gateway on the same stores."""
        return self.start(Gateway(database=self.gateway.database, redis=self.redis.url))

    def close(self):
        self._resources.close()


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def drain(gateway):
    """Waits until SQL has everything, and checks that the gateway served in the mode that it is measured in."""
    wait_until(lambda: gateway.status()["backlog"] == 0, "the sync to catch up", timeout=300, interval=0.02)
    status = gateway.status()
    assert status["mode"] == ("hot" if gateway.redis else "direct") and status["dead_letters"] == 0, status


def make_cold(gateway, redis):
    """Leaves every thread in SQL alone: not in Redis, nor in the gateway's memory."""
    gateway.stop()
    redis.client.flushall()
    gateway.start()
