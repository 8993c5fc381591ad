"""A deleted thread leaves nothing in any key or row."""

import secrets

import pytest

from faults.deployment import settle
from faults.stores import accept_records, found_in, redis_content, refuse_records, sql_content
from faults.threads import NAMESPACE, NO_FLUSH, assert_retryable, configure, get, latest, save, sync
from harness import Gateway, bare_put, sql, wait_until


@pytest.mark.parametrize("state", ["unsynced", "synced", "after a change of epoch"])
def test_delete_leaves_no_trace(launch, database, own_redis, state):
    gateway = launch()
    configure(gateway, NO_FLUSH)
    thread, run, value, result = secrets.token_hex(8), secrets.token_hex(8), *map(secrets.token_bytes, (32, 32))
    put = bare_put(thread, values={"notes": ["bytes", value]}, metadata=["plain", b'{"run_id": "%s"}' % run.encode()])
    writes = {"thread": thread, "id": "1", "task": "task", "writes": [["notes", ["bytes", result]]]}
    gateway.perform("faults", [put, {"put_writes": writes}])
    save(gateway, "neighbour", step=1)
    if state != "unsynced":
        sync(gateway, thread)
    if state == "after a change of epoch":
        own_redis.kill()
        save(gateway, "neighbour", step=1)
        own_redis.start()
        settle([gateway])

    marks = {thread.encode(), run.encode(), value, result}

    def traces():
        return found_in(redis_content(own_redis) + sql_content(database), marks)

    assert traces() == marks
    gateway.http.delete(f"{NAMESPACE}/threads/{thread}").raise_for_status()
    # The keys of a past epoch are removed in the background; everything else is gone with the answer.
    wait_until(lambda: not traces(), "every trace to go", timeout=30 if state == "after a change of epoch" else 0)
    assert get(gateway, thread).status_code == 404
    assert latest(gateway, "neighbour") == {"step": 1}


def test_old_keys_go_even_if_redis_is_not_used_again(launch, start, database, own_redis):
    gateway = launch()
    save(gateway, "private", step=1)
    assert found_in(redis_content(own_redis), [b"private"])
    start(Gateway(database=database))
    wait_until(lambda: gateway.status()["mode"] == "direct", "the gateway with no Redis to hold the others on SQL")
    wait_until(lambda: not found_in(redis_content(own_redis), [b"private"]), "the old keys to go")


def test_a_delete_that_sql_refuses_is_not_called_done(launch, database):
    gateway = launch()
    save(gateway, "job", step=1)
    sync(gateway, "job")
    refuse_records(database, "DELETE")
    for _ in range(2):
        assert_retryable(gateway.http.delete(f"{NAMESPACE}/threads/job"), "unavailable")
    accept_records(database)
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
