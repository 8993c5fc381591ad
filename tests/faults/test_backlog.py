"""What waits for PostgreSQL is bounded, never expires, and arrives."""

import concurrent.futures
import secrets
import time

import httpx

from faults.deployment import sql_alone
from faults.stores import gateway_connections
from faults.threads import NAMESPACE, NO_FLUSH, assert_retryable, configure, get, history, latest, post, save, sync
from harness import Gateway, Redis, bare_put, sql, wait_until


def stored_threads(database):
    return sql(database, "SELECT count(DISTINCT thread) FROM checkgate.records")[0][0]


def test_a_full_backlog_refuses_writes_and_then_drains(launch, sql_link):
    gateway = launch("--backlog-bytes", 1_000_000)
    sql_link.cut()
    written = []
    while (response := post(gateway, "big", text=(text := secrets.token_hex(50_000)))).is_success:
        written.append({"text": text})
        assert len(written) < 30, "the cap was not kept"
    assert_retryable(response, "backlog_full")
    assert len(written) >= 9
    assert latest(gateway, "big") == written[-1]

    sql_link.restore()
    wait_until(lambda: gateway.status()["backlog"] == 0, "the backlog to drain")
    save(gateway, "big", text="after")
    with sql_alone([gateway]) as reader:
        assert history(reader, "big") == [*written, {"text": "after"}]


def test_the_cap_counts_all_that_a_commit_holds(launch, sql_link):
    gateway = launch("--backlog-bytes", 1_000_000)
    # Each commit repeats the subgraphs whose latest is not their greatest id.
    for subgraph in "abcdefgh":
        for body in ({"id": "2"}, {"id": "1", "parent_id": "2"}):
            path, query = f"{NAMESPACE}/threads/wide/checkpoints", {"checkpoint_ns": subgraph * 16_000}
            gateway.http.post(path, json={"values": {}, **body}, params=query).raise_for_status()
            sync(gateway, "wide")
    sql_link.cut()
    assert_retryable([post(gateway, "wide", step=step) for step in range(12)][-1], "backlog_full")
    sql_link.restore()


def test_only_a_synced_thread_expires(launch, sql_link, own_redis):
    gateway = launch()
    configure(gateway, {"ttl_seconds": 1})
    save(gateway, "idle", step=1)
    [thread_key] = wait_until(own_redis.expiring_keys, "the synced thread to get its TTL")

    sql_link.cut()
    save(gateway, "idle", step=2)
    assert latest(gateway, "idle") == {"step": 2}
    time.sleep(1.5)
    assert own_redis.client.ttl(thread_key) == -1

    sql_link.restore()
    wait_until(lambda: not own_redis.client.exists(thread_key), "the thread to expire once synced")
    assert history(gateway, "idle") == [{"step": 1}, {"step": 2}]


def test_without_postgres_what_needs_it_is_refused_and_never_called_missing(launch, sql_link, own_redis):
    gateway = launch()
    save(gateway, "cold", step=1)
    own_redis.client.delete(*wait_until(own_redis.expiring_keys, "the thread to be synced"))
    save(gateway, "hot", step=1)
    sql_link.cut()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        refused = [
            pool.submit(get, gateway, "cold"),
            pool.submit(post, gateway, "cold", other=1),
            pool.submit(gateway.http.get, f"{NAMESPACE}/threads"),
            pool.submit(gateway.http.post, f"{NAMESPACE}/threads/hot/sync"),
        ]
        assert save(gateway, "hot", step=2) == "hot"
        assert get(gateway, "brand-new").status_code == 404
        assert save(gateway, "brand-new", step=1) == "hot"
    for response in refused:
        assert_retryable(response.result(), "unavailable")

    sql_link.restore()
    wait_until(lambda: get(gateway, "cold").is_success, "the cold thread to be served")
    assert latest(gateway, "cold")["step"] == 1


def test_sigterm_syncs_before_the_gateway_exits(launch, database):
    gateway = launch()
    configure(gateway, NO_FLUSH)
    for thread in range(20):
        assert save(gateway, thread, step=thread) == "hot"
    assert stored_threads(database) == 0
    with sql_alone([gateway]) as reader:
        assert [latest(reader, thread)["step"] for thread in range(20)] == list(range(20))


def test_the_next_start_drains_what_a_killed_gateway_left(launch, database):
    gateway = launch()
    configure(gateway, NO_FLUSH)
    for thread in range(20):
        save(gateway, thread, step=thread)
    gateway.kill()
    assert stored_threads(database) == 0
    gateway.start()
    wait_until(lambda: stored_threads(database) == 20, "the drain, with no request to prompt it")


def test_another_gateway_drains_what_a_killed_gateway_left(launch, database):
    victim, survivor = launch(), launch()
    configure(victim, NO_FLUSH)
    for thread in range(20):
        save(victim, thread, step=thread)
    victim.kill()
    assert latest(survivor, 7) == {"step": 7}
    wait_until(lambda: stored_threads(database) == 20, "the drain, with no request to prompt it")


def test_a_sync_through_one_gateway_covers_the_writes_of_another(launch, database):
    writer, other = launch(), launch()
    configure(writer, NO_FLUSH)
    save(writer, "shared", step=1)
    sync(other, "shared")
    assert stored_threads(database) == 1


def test_many_clients_share_five_connections(launch, database):
    gateway = launch()
    configure(gateway, {"consistency": "write-through"})

    def work(thread):
        with httpx.Client(base_url=f"{gateway.url}{NAMESPACE}", timeout=60, trust_env=False, verify=False) as client:
            for step in range(5):
                client.post(f"threads/{thread}/checkpoints", json={"values": {"step": step}}).raise_for_status()
                client.get("threads", params={"limit": 5}).raise_for_status()

    seen = []
    with concurrent.futures.ThreadPoolExecutor(60) as pool:
        clients = [pool.submit(work, thread) for thread in range(60)]
        while not all(client.done() for client in clients):
            seen.append(gateway_connections(database))
    for client in clients:
        client.result()
    assert 2 <= max(seen) <= 5


def test_a_state_too_large_for_redis_is_served_from_sql(start, postgres):
    redis = start(Redis(proto_max_bulk_len="60mb"))
    gateway = start(Gateway(database=postgres.create_database()))
    values = {str(channel): ["bytes", secrets.token_bytes(35_000_000)] for channel in range(2)}
    gateway.perform("faults", [bare_put("t", values=values)])
    gateway.redis = redis.url
    gateway.restart()
    epoch = gateway.status()["epoch"]
    for _ in range(2):
        [found] = gateway.perform("faults", [{"get": {"thread": "t"}}])
        assert found["values"] == values
    assert save(gateway, "t", more=1) == "hot"
    assert gateway.status()["epoch"] == epoch
