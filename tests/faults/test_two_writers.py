"""Two gateways write one thread while its log in Redis is cut, pruned and promoted again."""

import itertools
import secrets

from faults.deployment import settle
from faults.stores import found_in, redis_content, sql_content
from harness import bare_put, wait_until

# How many writes a gateway makes before the other takes over.
RUNS = [1, 1, 1, 1, 1, 12, 2, 3, 25]
ROUNDS = 3
# A log of this state is cut about every 30 writes.
WRITES_A_ROUND = 100
KEPT = 3


def write(gateway, states):
    """Adds a checkpoint with new notes and a longer journal."""
    step = max(states, default=0) + 1
    journal = states[step - 1]["journal"][1] if states else secrets.token_bytes(30_000)
    values = {"notes": ["bytes", secrets.token_bytes(16_000)], "journal": ["bytes", journal + secrets.token_bytes(20)]}
    parent = f"{step - 1:04}" if states else None
    put = bare_put("shared", f"{step:04}", parent=parent, values=values, versions=dict.fromkeys(values, step))
    assert gateway.perform("faults", [put]) == [{"durability": "hot"}]
    states[step] = values


def read(gateway):
    """The values of each step, and whether the thread was cold."""
    states, cursor, misses = {}, None, gateway.status()["misses"]
    while True:
        [page] = gateway.perform("faults", [{"list": {"thread": "shared", "cursor": cursor}}])
        states |= {int(item["id"]): item["values"] for item in page["items"]}
        if not (cursor := page["next"]):
            return states, gateway.status()["misses"] > misses


def test_the_thread_stays_whole_expires_and_loses_what_is_pruned(launch, database, own_redis):
    gateways = [launch(), launch()]
    settle(gateways)
    gateways[0].configure("faults", flush_ms=10)
    epoch = gateways[0].status()["epoch"]
    runs = zip(itertools.cycle(gateways), itertools.cycle(RUNS))
    writers = (gateway for gateway, length in runs for _ in range(length))
    states = {}

    def synced_key():
        """A key has a TTL only while SQL has all of its thread."""
        [key] = wait_until(own_redis.expiring_keys, "the thread to get its TTL")
        return key

    def old_notes():
        return {states[step]["notes"][1][100:132] for step in sorted(states)[:-KEPT]}

    def write_and_find_old_notes():
        write(next(writers), states)
        synced_key()
        return found_in(redis_content(own_redis), old_notes())

    write(next(writers), states)
    key = synced_key()
    for turn in range(ROUNDS):
        before = own_redis.client.strlen(key)
        for gateway in itertools.islice(writers, WRITES_A_ROUND):
            write(gateway, states)
        synced_key()
        assert own_redis.client.strlen(key) < before + WRITES_A_ROUND * 16_000 / 2, "the log was not cut"
        assert [read(gateway) for gateway in gateways] == [(states, False)] * 2

        # One gateway promotes the thread again; the other goes on from its place in the old log.
        own_redis.client.delete(key)
        assert read(gateways[turn % 2]) == (states, True)

        wait_until(write_and_find_old_notes, "Redis to hold something that a prune removes", interval=0)
        pruned = old_notes()
        for step in sorted(states)[:-KEPT]:
            del states[step]
        prune = {"prune": {"thread": "shared", "keep": KEPT}}
        assert next(writers).perform("faults", [prune]) == [{"removed": len(pruned)}]
        assert not found_in(redis_content(own_redis) + sql_content(database), pruned)

    assert [read(gateway) for gateway in gateways] == [(states, False)] * 2
    own_redis.client.delete(synced_key())
    assert read(gateways[0]) == (states, True)
    assert gateways[0].status()["epoch"] == epoch, "it fell back to SQL"
