"""A deleted thread leaves nothing in any key or row."""

import secrets

import pytest

from faults.deployment import settle
from faults.threads import NAMESPACE, NO_FLUSH, configure, get, latest, save, sync
from harness import sql, wait_until


def redis_content(client):
    readers = {
        b"string": lambda key: [client.get(key)],
        b"hash": lambda key: [part for pair in client.hgetall(key).items() for part in pair],
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": lambda key: [value for _, fields in client.xrange(key) for value in fields.values()],
        b"none": lambda key: [],
    }
    return [part for key in client.scan_iter() for part in [key, *readers[client.type(key)](key)] if part]


def sql_content(database):
    tables = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'checkgate'")
    rows = [row for (table,) in tables for row in sql(database, f"SELECT * FROM checkgate.{table}")]
    return [cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row]


@pytest.mark.parametrize("state", ["unsynced", "synced", "after a change of epoch"])
def test_delete_leaves_no_trace(launch, database, own_redis, state):
    gateway = launch()
    configure(gateway, NO_FLUSH)
    # Random bytes stay as they are under compression, so a search for them is not blind.
    thread, run, value, result = secrets.token_hex(8), secrets.token_hex(8), *map(secrets.token_bytes, (32, 32))
    put = {
        "thread": thread,
        "id": "1",
        "v": 4,
        "ts": "2026-01-01T00:00:00+00:00",
        "body": ["plain", b"{}"],
        "metadata": ["plain", b'{"run_id": "%s"}' % run.encode()],
        "versions": {"notes": 1},
        "values": {"notes": ["bytes", value]},
    }
    writes = {"thread": thread, "id": "1", "task": "task", "writes": [["notes", ["bytes", result]]]}
    assert [failure for _, failure in gateway.batch("faults", [{"put": put}, {"put_writes": writes}])] == [None, None]
    save(gateway, "neighbour", step=1)
    if state != "unsynced":
        sync(gateway, thread)
    if state == "after a change of epoch":
        own_redis.kill()
        save(gateway, "neighbour", step=1)
        own_redis.start()
        settle([gateway])

    def traces():
        content = redis_content(own_redis.client) + sql_content(database)
        return {
            mark for mark in (thread.encode(), run.encode(), value, result) if any(mark in part for part in content)
        }

    assert {thread.encode(), value, result} <= traces()
    gateway.http.delete(f"{NAMESPACE}/threads/{thread}").raise_for_status()
    # The keys of a past epoch are removed in the background; everything else is gone with the answer.
    wait_until(lambda: not traces(), "every trace to go", timeout=30 if state == "after a change of epoch" else 0)
    assert get(gateway, thread).status_code == 404
    assert latest(gateway, "neighbour") == {"step": 1}
