"""What a sweep deletes, and what it leaves."""

import os
import sqlite3
from contextlib import closing

import pytest

from harness import Gateway, sql, wait_until
from policies.modules import POISON, Tenant, answering, counted, digest, shipped


@pytest.fixture(scope="module", params=["embedded", "hot"])
def gateway(request, postgres, redis):
    stores = {"database": postgres.create_database(), "redis": redis.url} if request.param == "hot" else {}
    with Gateway("--sweep-interval", "100ms", **stores) as server:
        yield server


def stored_bytes(gateway):
    query = "SELECT coalesce(sum(length(data)), 0) FROM {}records"
    if gateway.database:
        return sql(gateway.database, query.format("checkgate."))[0][0]
    [path] = (gateway.folder / "checkgate-data").glob("*.db")
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(query.format("")).fetchone()[0]


def noise():
    """50 kB that does not compress."""
    return os.urandom(50_000).hex()


def wait_for_a_thread_to_expire(tenant):
    """A thread that is younger than all of the test's has been swept away by the time this returns."""
    witness = Tenant(tenant.gateway, f"{tenant.name}-witness")
    witness.configure(retention_seconds=1)
    for thread in "first", "second":
        witness.post(thread)
        wait_until(lambda name=thread: not witness.exists(name), "a sweep")


def test_retention_deletes_idle_threads_and_frees_their_space(tenant):
    before = stored_bytes(tenant.gateway)
    tenant.post("idle", text=noise())
    tenant.request("POST", "threads/idle/sync").raise_for_status()
    assert stored_bytes(tenant.gateway) >= before + 50_000
    tenant.configure(retention_seconds=2)

    writes = []

    def only_the_busy_one_is_left():
        writes.append(tenant.durability("busy"))
        return not tenant.exists("idle")

    wait_until(only_the_busy_one_is_left, "the idle thread to be deleted", interval=0.2)
    assert len(tenant.history("busy")) == len(writes)
    assert [thread["thread_id"] for thread in tenant.json("GET", "threads")["items"]] == ["busy"]
    assert stored_bytes(tenant.gateway) < before + 25_000
    assert tenant.post("idle").json()["parent_id"] is None


def test_keep_last_prunes_old_checkpoints_and_frees_their_space(tenant):
    before = stored_bytes(tenant.gateway)
    tenant.post(constant="kept")
    texts = [noise() for _ in range(8)]
    for text in texts:
        tenant.post(text=text)
    tenant.configure(keep_last=2)
    wait_until(lambda: len(tenant.history("t")) == 2, "the thread to be pruned")
    assert [item["values"] for item in tenant.history("t")] == [{"constant": "kept", "text": t} for t in texts[:-3:-1]]
    tenant.request("POST", "threads/t/sync").raise_for_status()
    assert 100_000 <= stored_bytes(tenant.gateway) - before < 250_000

    tenant.post(text="later")
    wait_until(lambda: [item["values"]["text"] for item in tenant.history("t")] == ["later", texts[-1]], "a new prune")


def test_the_ephemeral_policy_deletes(tenant):
    tenant.install(shipped("ephemeral"), {"retention_seconds": 1})
    assert tenant.post().status_code == 201
    wait_until(lambda: not tenant.exists("t"), "the thread to be deleted")


def test_nothing_is_deleted_by_default_after_a_rollback_or_by_a_failing_policy(tenant):
    untouched, rolled_back, failing = (Tenant(tenant.gateway, f"{tenant.name}-{name}") for name in "abc")
    untouched.post()

    rolled_back.configure(retention_seconds=2)
    rolled_back.post()
    rolled_back.roll_back()

    module = answering({"retention_seconds": 1, "keep_last": 1}, on_poison="unreachable")
    failing.install(module)
    for thread in POISON, POISON, "sound":
        failing.post(thread)

    wait_for_a_thread_to_expire(tenant)
    wait_until(lambda: not failing.exists("sound"), "the thread that the policy can answer for to be deleted")
    wait_until(lambda: counted(tenant.gateway, "failures", policy=digest(module)[:12]) > 2, "a sweep to fail")
    assert untouched.exists("t")
    assert rolled_back.exists("t")
    assert len(failing.history(POISON)) == 2
