"""The engine does what the policy says."""

import time

import ormsgpack
import pytest

from harness import Gateway, Redis, wait_until
from policies.modules import Tenant, shipped


def synced(tenant, thread):
    return tenant.json("GET", f"threads/{thread}")["durability"] == "durable"


@pytest.fixture(scope="module")
def own_redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def hot_gateway(postgres, own_redis):
    """No other test's traffic can set off a sync here."""
    with Gateway(database=postgres.create_database(), redis=own_redis.url) as server:
        yield server


def test_consistency_follows_settings_and_modules(hot):
    assert hot.durability() == "hot"
    hot.configure(consistency="write-through")
    assert hot.durability() == "durable"
    hot.install(shipped("adaptive"), {})
    assert hot.durability() == "hot"
    hot.install(shipped("strict"))
    assert hot.durability() == "durable"


@pytest.mark.parametrize("name", ["default", "adaptive"])
def test_an_interrupt_is_written_through(hot, name):
    hot.install(shipped(name))
    checkpoint = hot.post().json()["id"]

    def durability(channel):
        writes = [[channel, ["msgpack", ormsgpack.packb([{"value": "approve?"}])]]]
        [(answer, _)] = hot.gateway.batch(
            hot.name, [{"put_writes": {"thread": "t", "id": checkpoint, "task": channel, "writes": writes}}]
        )
        return answer["durability"]

    assert [durability("notes"), durability("__interrupt__")] == ["hot", "durable"]


def test_a_batch_is_synced_once_it_is_full(hot):
    hot.configure(batch_size=5, flush_ms=60_000)
    threads = [f"t{number}" for number in range(5)]
    for thread in threads[:4]:
        hot.post(thread)
    time.sleep(0.5)
    assert not any(synced(hot, thread) for thread in threads[:4])
    hot.post(threads[4])
    wait_until(lambda: all(synced(hot, thread) for thread in threads), "the full batch to be synced", timeout=20)


def test_a_batch_is_synced_by_its_deadline_and_not_by_a_neighbours(hot):
    neighbour = Tenant(hot.gateway, f"{hot.name}-neighbour")
    hot.configure(flush_ms=60_000)
    neighbour.configure(flush_ms=200)
    hot.post()
    neighbour.post()
    wait_until(lambda: synced(neighbour, "t"), "the deadline", timeout=20)
    assert not synced(hot, "t")
    hot.request("POST", "threads/t/sync").raise_for_status()


def test_the_ttl_starts_at_the_sync_and_loses_nothing(hot):
    def read_is_cold(name):
        before = hot.gateway.status()["misses"]
        assert tenants[name].json("GET", "threads/t/checkpoints/latest")["values"] == {"name": name}
        return hot.gateway.status()["misses"] > before

    # A namespace is synced as a whole, so each case has its own.
    settings = {"brief": {"ttl_seconds": 1}, "long": {}, "unsynced": {"ttl_seconds": 1, "flush_ms": 60_000}}
    tenants = {name: Tenant(hot.gateway, f"{hot.name}-{name}") for name in settings}
    for name, tenant in tenants.items():
        tenant.configure(**settings[name])
        tenant.post(name=name)
        if name != "unsynced":
            tenant.request("POST", "threads/t/sync").raise_for_status()
    time.sleep(2)
    assert {name: read_is_cold(name) for name in settings} == {"brief": True, "long": False, "unsynced": False}
