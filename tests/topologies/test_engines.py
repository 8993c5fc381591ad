"""The conformance suite and the ledger, on each way of running the stores."""

import contextlib
import subprocess

import pytest

from faults.deployment import settle, sql_alone, start_together
from faults.ledger import Ledger
from harness import Gateway, PgBouncer, Redis, RedisCluster, RedisSentinel, Valkey, program, sql, wait_until
from harness.conformance import assert_conformance


@contextlib.contextmanager
def ledger_on(start, database, redis_url, size=2):
    """Starts gateways all at once on an empty database, and checks the ledger after the block."""
    gateways = [start(contextlib.closing(Gateway(database=database, redis=redis_url))) for _ in range(size)]
    start_together(gateways)
    with Ledger(gateways, database) as ledger:
        ledger.wait_for_service()
        yield ledger
        settle(gateways)
        ledger.wait_for_service()
    ledger.verify(gateways[0])
    with sql_alone(gateways) as reader:
        ledger.verify(reader)


@pytest.mark.parametrize("hot_tier", [RedisCluster, RedisSentinel, Valkey])
async def test_conformance(start, postgres, hot_tier):
    gateway = start(Gateway(database=postgres.create_database(), redis=start(hot_tier()).url))
    epoch = gateway.status()["epoch"]
    await assert_conformance(gateway.url)
    assert (gateway.status()["mode"], gateway.status()["epoch"]) == ("hot", epoch), "it fell back to SQL"


@pytest.mark.parametrize("with_redis", [True, False])
async def test_conformance_through_pgbouncer(start, postgres, redis, with_redis):
    database = start(PgBouncer(postgres, server_connections=2)).create_database()
    await assert_conformance(start(Gateway(database=database, redis=redis.url if with_redis else None)).url)


def test_gateways_start_at_once_on_an_empty_database(start, postgres, redis):
    with ledger_on(start, postgres.create_database(), redis.url, size=6) as ledger:
        assert ledger.gateways[0].status()["replicas"] == 6


def test_three_gateways_lose_redis_behind_pgbouncer(start, postgres):
    """Fifteen clients share two server connections, so a statement that leaves its transaction goes astray."""
    redis = start(Redis())
    with ledger_on(start, start(PgBouncer(postgres, server_connections=2)).create_database(), redis.url, 3) as ledger:
        redis.kill()
        ledger.wait_for_service(writes=20)
        redis.start()


def test_a_cluster_is_resharded_under_load(start, postgres):
    cluster = start(RedisCluster())
    source, target = (node.client.execute_command("CLUSTER", "MYID").decode() for node in cluster.nodes[:2])
    with ledger_on(start, postgres.create_database(), cluster.url):
        assert cluster.nodes[0].client.dbsize() > 0
        move = ["--cluster-from", source, "--cluster-to", target, "--cluster-slots", "1500", "--cluster-yes"]
        reshard = [program("redis-cli"), "--cluster", "reshard", cluster.nodes[0].address, *move]
        subprocess.run([*reshard, "--cluster-pipeline", "1"], check=True, stdout=subprocess.DEVNULL)
        assert "cmdstat_migrate" in cluster.nodes[0].client.info("commandstats"), "no key was moved"


def test_a_cluster_loses_one_shard(start, postgres):
    cluster = start(RedisCluster())
    with ledger_on(start, postgres.create_database(), cluster.url) as ledger:
        cluster.nodes[1].kill()
        ledger.wait_for_service(writes=20)
        cluster.nodes[1].start()


@pytest.mark.parametrize("cause", ["crash", "switchover"])
def test_sentinel_fails_over_under_load(start, postgres, cause):
    group = start(RedisSentinel())
    old = group.primary
    with ledger_on(start, postgres.create_database(), group.url) as ledger:
        if cause == "crash":
            old.kill()
        else:
            group.sentinel.client.sentinel_failover(group.SERVICE)
        wait_until(lambda: group.primary is not old, "the failover")
        group.primary.client.config_resetstat()

        def serves_from_the_new_primary():
            return group.primary.client.info("commandstats").get("cmdstat_evalsha", {"calls": 0})["calls"] > 100

        wait_until(serves_from_the_new_primary, "the gateways to follow", timeout=60, interval=0.2)
        ledger.wait_for_service()


def test_schemas_keep_deployments_apart_in_one_database(start, postgres, redis):
    database = postgres.create_database()
    schemas = ["agents", 'Team "B"']
    gateways = [start(Gateway("--schema", schema, database=database, redis=redis.url)) for schema in schemas]
    thread = "/v1/namespaces/default/threads/same"
    for schema, gateway in zip(schemas, gateways, strict=True):
        saved = gateway.http.post(f"{thread}/checkpoints", json={"values": {schema: True}}).json()
        assert saved["parent_id"] is None
        gateway.http.post(f"{thread}/sync").raise_for_status()
    used = sql(database, "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'")
    assert {schema for (schema,) in used} == set(schemas)
