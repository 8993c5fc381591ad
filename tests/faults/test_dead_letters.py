"""A thread that SQL refuses is set aside, stays readable, is shown and retried, and holds up no other."""

import pytest

from faults.deployment import settle, sql_alone
from faults.stores import accept_records, refuse_records
from faults.threads import NAMESPACE, history, save, sync
from harness import sql, wait_until

STEPS = [{"step": step} for step in range(4)]


def dead_letters(gateway):
    return gateway.http.get(f"{NAMESPACE}/dead-letters").raise_for_status().json()["items"]


@pytest.fixture
def gateway(launch, database):
    """A gateway whose thread `refused` has one synced checkpoint and three that SQL would not take."""
    gateway = launch()
    save(gateway, "refused", step=0)
    sync(gateway, "refused")
    [(thread,)] = sql(database, "SELECT id FROM checkgate.threads")
    refuse_records(database, "INSERT", when=f"NEW.thread = {thread}")
    for step in (1, 2, 3):
        save(gateway, "refused", step=step)
        save(gateway, "neighbour", step=step)
    wait_until(lambda: dead_letters(gateway) and gateway.status()["backlog"] == 0, "the thread to be set aside")
    return gateway


def test_it_is_shown_and_the_rest_go_on(gateway):
    [letter] = dead_letters(gateway)
    assert letter["thread_id"] == "refused"
    assert "refused by the test" in letter["error"]
    assert gateway.http.get(f"{NAMESPACE}/threads/refused").json()["dead_letter"]
    assert gateway.http.get(f"{NAMESPACE}/threads/neighbour").json()["durability"] == "durable"
    wait_until(lambda: gateway.status()["dead_letters"] == 1, "the status to count it")


def test_it_outlives_redis_and_takes_more_writes(gateway, own_redis):
    own_redis.client.flushall()
    assert history(gateway, "refused") == STEPS
    save(gateway, "refused", step=4)
    settle([gateway])
    with sql_alone([gateway]) as reader:
        save(reader, "refused", step=5)
        assert history(reader, "refused") == [*STEPS, {"step": 4}, {"step": 5}]


@pytest.mark.parametrize("asked", [True, False])
def test_it_is_retried(gateway, database, asked):
    accept_records(database)
    if asked:
        sync(gateway, "refused")
    wait_until(lambda: not dead_letters(gateway), "the retry", timeout=0 if asked else 60)
    assert sql(database, "SELECT count(*) FROM checkgate.parked") == [(0,)]
    with sql_alone([gateway]) as reader:
        assert history(reader, "refused") == STEPS
