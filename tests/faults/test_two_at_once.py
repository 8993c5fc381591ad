"""A gateway dies with a backlog while Redis is away too: the rest refuse rather than guess."""

import pytest

from faults.deployment import settle
from faults.threads import NO_FLUSH, assert_retryable, configure, get, history, latest, save, sync
from harness import checkgate, wait_until


@pytest.fixture
def survivor(launch, own_redis):
    """Step 1 is in SQL. Step 2 is only in the files of a Redis that is down."""
    victim, survivor = launch(), launch()
    settle([victim, survivor])
    configure(victim, NO_FLUSH)
    save(victim, "job", step=1)
    sync(victim, "job")
    assert save(victim, "job", step=2) == "hot"
    victim.freeze()
    own_redis.kill()
    victim.kill()
    assert_retryable(get(survivor, "job"), "unavailable")
    assert "recover --accept-loss" in wait_until(lambda: survivor.status()["blocked"], "the status to say why")
    assert survivor.http.get("/readyz").status_code == 503
    return survivor


def wait_for_service(gateway):
    wait_until(lambda: get(gateway, "job").status_code != 503, "service to resume")


def test_what_redis_kept_on_disk_survives(survivor, own_redis):
    own_redis.start()
    wait_for_service(survivor)
    assert history(survivor, "job") == [{"step": 1}, {"step": 2}]
    settle([survivor])


def test_a_known_loss_is_announced(survivor, own_redis):
    own_redis.wipe()
    own_redis.start()
    wait_for_service(survivor)
    assert history(survivor, "job") == [{"step": 1}]
    assert any("ERROR" in line and "lost" in line for line in survivor.logs.splitlines())


def test_the_operator_can_accept_the_loss(survivor, database, own_redis):
    result = checkgate("recover", "--accept-loss", "--database", database)
    assert result.returncode == 0, result.stderr
    wait_for_service(survivor)
    assert save(survivor, "job", step=3) == "durable"
    assert any("ERROR" in line and "lost" in line for line in survivor.logs.splitlines())

    own_redis.start()
    settle([survivor])
    assert history(survivor, "job") == [{"step": 1}, {"step": 3}]


def test_with_both_stores_away_the_gateway_still_holds_its_backlog(launch, own_redis, sql_link):
    gateway = launch()
    configure(gateway, NO_FLUSH)
    save(gateway, "job", step=1)
    sql_link.cut()
    own_redis.client.flushall()
    assert_retryable(get(gateway, "job"), "unavailable")
    sql_link.restore()
    wait_for_service(gateway)
    assert latest(gateway, "job") == {"step": 1}
