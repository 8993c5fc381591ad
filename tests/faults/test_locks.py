"""Maintenance that locks the tables costs neither a failover nor the limit on connections."""

import time

import psycopg

from faults.deployment import settle
from faults.stores import gateway_connections
from faults.threads import latest, save


def lock_tables(connection, mode):
    for (table,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'checkgate'").fetchall():
        connection.execute(f"LOCK TABLE checkgate.{table} IN {mode} MODE")


def test_redis_fails_over_while_pg_dump_holds_its_locks(launch, database, own_redis):
    gateway = launch()
    with psycopg.connect(database) as dump:
        lock_tables(dump, "ACCESS SHARE")
        save(gateway, "job", step=1)
        own_redis.client.flushall()
        assert latest(gateway, "job") == {"step": 1}
        settle([gateway])


def test_waiting_for_a_lock_leaves_no_connections_behind(launch, database):
    gateway = launch("--sql-connections", 2)
    with psycopg.connect(database) as maintenance:
        maintenance.execute("LOCK TABLE checkgate.threads IN ACCESS EXCLUSIVE MODE")
        save(gateway, "job", step=1)
        time.sleep(7)
        # One that is closing may overlap with its successor for a moment.
        assert 1 <= min(gateway_connections(database) for _ in range(5)) <= 2
    settle([gateway])
