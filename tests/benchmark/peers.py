"""The savers that are compared, each set up at its best."""

import contextlib
import logging
import tempfile

import psycopg_pool
import valkey.asyncio
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_checkpoint_aws import AsyncValkeySaver
from psycopg.rows import dict_row

from checkgate import CheckgateSaver
from harness import PgBouncer, Valkey

from . import compare
from .bench import drain

POSTGRES_CONNECTIONS = 10
VALKEY_CONNECTIONS = 50

# The Valkey saver logs each of the calls that fail with its run, which is reported once.
logging.getLogger("langgraph_checkpoint_aws").setLevel(logging.CRITICAL)


class Peer:
    """`open` and `open_sync` give a connected saver."""

    url = None
    known_failures = ()

    def settle(self):
        """Waits for background work, which must not fall into the next peer's time."""


class CheckgatePeer(Peer):
    name = compare.CHECKGATE

    def __init__(self, gateway, namespace="default", url=None):
        self.gateway = gateway
        self.namespace = namespace
        self.url = url or gateway.url

    def open(self):
        return contextlib.nullcontext(CheckgateSaver(self.url, namespace=self.namespace))

    open_sync = open

    def settle(self):
        drain(self.gateway)


class MemoryPeer(Peer):
    name = compare.MEMORY

    def open(self):
        return contextlib.nullcontext(InMemorySaver())

    open_sync = open


class PostgresPeer(Peer):
    name = compare.POSTGRES
    prepare_threshold = 0

    def __init__(self, url):
        self.url = url
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()

    def _pool_options(self):
        connection = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": self.prepare_threshold}
        return {"conninfo": self.url, "min_size": POSTGRES_CONNECTIONS, "kwargs": connection, "open": False}

    @contextlib.asynccontextmanager
    async def open(self):
        async with psycopg_pool.AsyncConnectionPool(**self._pool_options()) as pool:
            await pool.wait()
            yield AsyncPostgresSaver(pool)

    @contextlib.contextmanager
    def open_sync(self):
        with psycopg_pool.ConnectionPool(**self._pool_options()) as pool:
            pool.wait()
            yield PostgresSaver(pool)


class PgBouncerPeer(PostgresPeer):
    name = compare.PGBOUNCER
    # PgBouncer keeps prepared statements in transaction mode only from 1.21.
    prepare_threshold = None

    def __init__(self, bouncer):
        super().__init__(bouncer.postgres.create_database())
        self.url = bouncer.route(self.url)


class SqlitePeer(Peer):
    name = compare.SQLITE

    @contextlib.asynccontextmanager
    async def open(self):
        with tempfile.TemporaryDirectory() as folder:
            async with AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite") as saver:
                await saver.setup()
                yield saver


class ValkeyPeer(Peer):
    name = compare.VALKEY
    # Its optimistic transaction gives up when many tasks write to one checkpoint.
    known_failures = (valkey.ValkeyError,)

    def __init__(self, url):
        self.url = url

    @contextlib.asynccontextmanager
    async def open(self):
        pool = valkey.asyncio.BlockingConnectionPool.from_url(self.url, max_connections=VALKEY_CONNECTIONS)
        async with contextlib.aclosing(pool), AsyncValkeySaver.from_pool(pool) as saver:
            connections = [await pool.get_connection("PING") for _ in range(VALKEY_CONNECTIONS)]
            for connection in connections:
                await pool.release(connection)
            yield saver


def every_peer(bench):
    return [
        CheckgatePeer(bench.gateway),
        PostgresPeer(bench.postgres.create_database()),
        PgBouncerPeer(bench.start(PgBouncer(bench.postgres, POSTGRES_CONNECTIONS))),
        SqlitePeer(),
        ValkeyPeer(bench.start(Valkey()).url),
        MemoryPeer(),
    ]
