"""Bytes stored, beside the official PostgreSQL saver."""

from dataclasses import replace

from harness import Gateway, Redis, sql

from .. import loads
from ..peers import CheckgatePeer, PostgresPeer
from ..report import Table, size, times, verdict
from ..runners import configs, play_checked

_STORES = ("PostgreSQL", "Redis, bytes stored", "Redis, with the room that it keeps for appends")
_TABLE_BYTES = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"


def storage(bench):
    """bytes in PostgreSQL and Redis, and how they grow"""
    chat = loads.chat(bench)
    runs = bench.size(100, 3)
    targets = [
        (chat, 20),
        (loads.trimmed_chat(bench), 8),
        (loads.edited_chat(bench), 8),
        (loads.documents(bench), 8),
        (replace(loads.support(bench, users=runs, turns=1), name=f"{runs} runs of the 17-node graph"), 3),
    ]
    columns = ("Load", "Official saver", "Checkgate", "Smaller by", "Target", "Checkgate, in Redis while hot")
    table = Table("Storage in PostgreSQL: tables, TOAST and indexes", *columns)
    measured = {}
    for load, factor in targets:
        official = PostgresPeer(bench.postgres.create_database())
        theirs = _table_bytes(bench, official, official.url, load)
        ours, _, hot = measured[load.name] = _checkgate_bytes(bench, load)
        ratio = theirs / ours
        table.add(load.name, size(theirs), size(ours), times(ratio), verdict(f"{factor}x", ratio >= factor), size(hot))
    yield table

    turns = len(chat.conversations[0])
    doubled = _checkgate_bytes(bench, loads.chat(bench, 2 * turns))
    table = Table("Twice the turns", "Store", f"{turns} turns", f"{2 * turns} turns", "Growth", "Target")
    for store, once, twice in zip(_STORES, measured[chat.name], doubled, strict=True):
        table.add(store, size(once), size(twice), times(twice / once), verdict("about 2x", twice / once <= 2.3))
    yield table


def _table_bytes(bench, peer, database, load):
    async def play():
        async with peer.open() as saver:
            await play_checked(load.build(saver, asynchronous=True), load, configs(load))

    bench.run(play())
    peer.settle()
    return sql(database, _TABLE_BYTES)[0][0]


def _checkgate_bytes(bench, load):
    """In PostgreSQL, empty tables included, and what the load added to Redis."""
    with Redis() as redis, Gateway(database=bench.postgres.create_database(), redis=redis.url) as gateway:
        before = _key_bytes(redis.client)
        in_sql = _table_bytes(bench, CheckgatePeer(gateway), gateway.database, load)
        return in_sql, *(after - empty for after, empty in zip(_key_bytes(redis.client), before, strict=True))


def _key_bytes(client):
    """The threads' lengths, and the memory of every key."""
    stored = sum(client.strlen(key) for key in client.scan_iter(count=1000, _type="string"))
    return stored, sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter(count=1000))
