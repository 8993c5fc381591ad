"""Every single fault. Each breaks a deployment on entry, and mends it on exit."""

import contextlib
import dataclasses
import shutil
import threading
import time
from collections.abc import Callable

from faults.deployment import settle
from faults.stores import GATEWAY_BACKENDS
from harness import Proxy, Redis, sql, wait_until


@dataclasses.dataclass
class Fault:
    name: str
    inject: Callable
    needs_several_gateways: bool
    takes_a_gateway: bool


FAULTS = []


def fault(*, needs_several_gateways=False, takes_a_gateway=False):
    def register(steps):
        FAULTS.append(Fault(steps.__name__, contextlib.contextmanager(steps), needs_several_gateways, takes_a_gateway))
        return FAULTS[-1]

    return register


def faults_for(size):
    return [fault for fault in FAULTS if size > 1 or not fault.needs_several_gateways]


@contextlib.contextmanager
def _repeating(action, seconds):
    action()
    done = threading.Event()

    def repeat():
        while not done.wait(seconds):
            action()

    worker = threading.Thread(target=repeat)
    worker.start()
    try:
        yield
    finally:
        done.set()
        worker.join()


@contextlib.contextmanager
def _killed(server):
    server.kill()
    try:
        yield
    finally:
        server.start()


@contextlib.contextmanager
def _frozen(server):
    server.freeze()
    try:
        yield
    finally:
        server.thaw()


def _settle_anew(deployment, ledger):
    """A first replica changes the primary's replication id, which the gateways take for a fault of its own."""
    ledger.wait_for_service()
    settle(deployment.gateways)


@fault()
def postgres_killed(deployment, ledger, chance):
    with _killed(deployment.postgres):
        yield


@fault()
def postgres_frozen(deployment, ledger, chance):
    with _frozen(deployment.postgres):
        yield


@fault()
def postgres_connections_dropped(deployment, ledger, chance):
    drop = f"SELECT pg_terminate_backend(pid) FROM {GATEWAY_BACKENDS}"
    with _repeating(lambda: sql(deployment.database, drop), 0.2):
        yield


@fault()
def redis_killed(deployment, ledger, chance):
    with _killed(deployment.redis):
        yield


@fault()
def redis_frozen(deployment, ledger, chance):
    with _frozen(deployment.redis):
        yield


@fault()
def redis_out_of_memory(deployment, ledger, chance):
    deployment.redis.client.config_set("maxmemory", 1)
    yield
    deployment.redis.client.config_set("maxmemory", 0)


@fault()
def redis_flushed(deployment, ledger, chance):
    deployment.redis.client.flushall()
    yield


@fault()
def redis_restarted_empty(deployment, ledger, chance):
    with _killed(deployment.redis):
        deployment.redis.wipe()
    yield


@fault()
def redis_restarted_with_an_old_aof(deployment, ledger, chance):
    current, old = deployment.redis.folder / "appendonlydir", deployment.redis.folder / "old"
    with _frozen(deployment.redis):
        shutil.copytree(current, old)
    ledger.wait_for_service()
    with _killed(deployment.redis):
        shutil.rmtree(current)
        old.rename(current)
    yield


@fault()
def redis_failed_over_to_a_lagging_replica(deployment, ledger, chance):
    primary = deployment.redis
    with Proxy(primary) as link, Redis(replicaof=link.address.replace(":", " ")) as replica:
        wait_until(replica.is_in_sync, "the replica to sync")
        _settle_anew(deployment, ledger)
        link.freeze()
        ledger.wait_for_service()
        primary.kill()
        replica.client.replicaof("NO", "ONE")
        # It takes over the primary's address, as it would behind a managed endpoint.
        replica.client.config_set("port", primary.port)
        yield
        settle(deployment.gateways)
    primary.start()


@fault()
def redis_demoted_and_promoted_again(deployment, ledger, chance):
    """It keeps its process and its connections, and takes an older copy of the data from its former replica."""
    primary = deployment.redis
    with Redis(replicaof=primary.address.replace(":", " "), repl_diskless_sync_delay=0) as other:
        wait_until(other.is_in_sync, "the replica to sync")
        _settle_anew(deployment, ledger)
        other.client.replicaof("NO", "ONE")
        ledger.wait_for_service()
        with contextlib.ExitStack() as stack:
            # Frozen, the gateways meet no refused write that would tell them.
            for gateway in deployment.gateways:
                stack.enter_context(_frozen(gateway))
            primary.client.replicaof(*other.address.split(":"))
            wait_until(primary.is_in_sync, "the old primary to sync")
            primary.client.replicaof("NO", "ONE")
        yield


@fault()
def redis_evicts_any_key(deployment, ledger, chance):
    client = deployment.redis.client
    client.config_set("maxmemory-policy", "allkeys-lru")
    memory = client.info("memory")
    client.config_set("maxmemory", memory["used_memory"] - memory["mem_not_counted_for_evict"] - 50_000)
    wait_until(lambda: client.info("stats")["evicted_keys"], "an eviction")
    yield
    client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")
    client.config_resetstat()


@fault()
def redis_loses_single_keys(deployment, ledger, chance):
    """What eviction could do at its worst: it rarely picks a key that is in use, and this does."""
    client = deployment.redis.client

    def lose_one():
        if key := client.randomkey():
            client.delete(key)

    with _repeating(lose_one, 0.1):
        yield


@fault(needs_several_gateways=True)
def redis_unreachable_from_one_gateway(deployment, ledger, chance):
    chance.choice([deployment.link.cut, deployment.link.freeze])()
    yield
    deployment.link.restore()


@fault(takes_a_gateway=True)
def gateway_killed(deployment, ledger, chance):
    with _killed(chance.choice(deployment.gateways)):
        yield


@fault(takes_a_gateway=True)
def gateway_frozen(deployment, ledger, chance):
    sleeper = chance.choice(deployment.gateways)
    others = [gateway for gateway in deployment.gateways if gateway is not sleeper]
    with _frozen(sleeper):
        yield
        if others:
            wait_until(lambda: others[0].status()["replicas"] == len(others), "the sleeper to be struck off")
        # These are the first requests that it finds on waking, while its view is at its oldest.
        ledger.probe(sleeper)
        time.sleep(0.1)


@fault()
def rolling_restart(deployment, ledger, chance):
    for gateway in deployment.gateways:
        assert gateway.stop() == 0
        gateway.start()
    yield
