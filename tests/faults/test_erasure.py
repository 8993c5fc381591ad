"""A deleted thread leaves nothing in any key or row."""

import secrets

import pytest

from faults.deployment import settle
from faults.threads import NAMESPACE, NO_FLUSH, assert_retryable, configure, get, latest, save, sync
from harness import Gateway, sql, wait_until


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


def test_old_keys_go_even_if_redis_is_not_used_again(launch, start, database, own_redis):
    gateway = launch()
    save(gateway, "private", step=1)
    start(Gateway(database=database))
    wait_until(lambda: gateway.status()["mode"] == "direct", "the gateway with no Redis to hold the others on SQL")
    wait_until(lambda: not any(b"private" in part for part in redis_content(own_redis.client)), "the old keys to go")


def test_a_delete_that_sql_refuses_is_not_called_done(launch, database):
    gateway = launch()
    save(gateway, "job", step=1)
    sync(gateway, "job")
    sql(
        database,
        """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused by the test'; END $$;
           CREATE TRIGGER refuse BEFORE DELETE ON checkgate.records FOR EACH ROW EXECUTE FUNCTION refuse()""",
    )
    for _ in range(2):
        assert_retryable(gateway.http.delete(f"{NAMESPACE}/threads/job"), "unavailable")
    sql(database, "DROP TRIGGER refuse ON checkgate.records")
    gateway.http.delete(f"{NAMESPACE}/threads/job").raise_for_status()
    assert sql(database, "SELECT count(*) FROM checkgate.records") == [(0,)]


def test_a_copy_whose_source_is_deleted_halfway_fails_and_leaves_nothing(launch, database):
    gateway = launch()
    for _ in range(3):
        save(gateway, "source", noise=secrets.token_urlsafe(4_000_000))
    operations = [{"copy": {"thread": "source", "target": "target"}}, {"delete": {"thread": "source"}}]
    codes = [failure and failure["code"] for _, failure in gateway.batch("faults", operations)]
    assert codes == ["precondition_failed", None]
    assert sql(database, "SELECT count(*) FROM checkgate.records") == [(0,)]
    assert get(gateway, "target").status_code == 404
