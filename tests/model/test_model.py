"""Random operations give the same answers as the reference, byte for byte, in each mode.

Set MODEL_SEEDS to a larger count for a longer search.
"""

import os
import random

import pytest

from harness import Gateway, Redis, wait_until
from model.generator import SCOPES, THREADS, Generator
from model.reference import Reference, metadata

SEEDS = range(int(os.environ.get("MODEL_SEEDS", 2)))
STEPS = 150
NAMESPACE = "model"


class Run:
    def __init__(self, seed, gateways, redis=None):
        self.chance = random.Random(seed)
        self.gateways = gateways
        self.redis = redis
        self.reference = Reference()
        self.generator = Generator(self.chance, self.reference)

    def send(self, operations):
        return self.chance.choice(self.gateways).perform(NAMESPACE, [{name: fields} for name, fields in operations])

    def compare(self, operations):
        """Sends one batch. Each operation is drawn only after the reference has applied the one before."""
        drawn = [((name, fields), getattr(self.reference, name)(**fields)) for name, fields in operations]
        for ((name, fields), expected), answer in zip(drawn, self.send([pair[0] for pair in drawn]), strict=True):
            if name not in ("put", "put_writes"):
                assert answer == expected, (name, fields)

    def compare_list(self, query, page_size, pages=None):
        expected, found, cursor = self.reference.list(**query), [], None
        while pages is None or len(found) < pages * page_size:
            [page] = self.send([("list", {**query, "limit": page_size, "cursor": cursor})])
            found += page["items"]
            if not (cursor := page["next"]):
                assert len(found) == len(expected), query
                break
        assert [item["id"] for item in found] == [item["id"] for item in expected[: len(found)]], query
        assert len({(item["thread"], item["id"]) for item in found}) == len(found), query
        for item in found:
            assert item == self.reference.get(item["thread"], item["ns"], item["id"]), query

    def target(self):
        return self.chance.choice(THREADS), self.chance.choice(SCOPES)

    def mixed_batch(self):
        draw = self.generator
        weights = {
            draw.put: 40,
            draw.repeat_put: 3,
            draw.put_writes: 25,
            draw.get: 25,
            draw.delta_history: 5,
            draw.prune: 1,
            draw.delete: 0.5,
        }
        kinds = self.chance.choices(list(weights), weights.values(), k=self.chance.choice([1, 1, 3, 20]))
        self.compare(kind(*self.target()) for kind in kinds)

    def long_run(self):
        """Hundreds of checkpoints, so that the thread is loaded only in part when it is next cold."""
        thread = self.chance.choice(THREADS)
        for _ in range(10):
            self.compare(self.generator.put(thread, "", fork_rate=0.01) for _ in range(30))
            self.compare(self.generator.put_writes(thread, "") for _ in range(10))

    def search(self):
        self.compare_list(self.generator.query(*self.target()), self.chance.choice([1, 7, 50]), pages=3)

    def copy(self):
        source, target = self.chance.sample(THREADS, 2)
        if self.reference.thread(source).checkpoints:
            self.compare([("delete", {"thread": target})])
            self.compare([("copy", {"thread": source, "target": target})])

    def delete_a_run(self):
        thread, ns = self.target()
        if checkpoint := self.reference.get(thread, ns, self.chance.choice([None, self.generator.any_id(thread, ns)])):
            self.compare([("delete_for_runs", {"runs": [metadata(checkpoint)["run_id"]]})])

    def restart(self):
        gateway = self.chance.choice(self.gateways)
        self.chance.choice([gateway.stop, gateway.kill])()
        gateway.start()

    def evict(self):
        """Removes what Redis may evict: the keys with a TTL."""
        if self.redis:
            if self.chance.random() < 0.7:
                wait_until(lambda: not any(gateway.status()["backlog"] for gateway in self.gateways), "the sync")
            script = "if redis.call('PTTL', KEYS[1]) > 0 then redis.call('DEL', KEYS[1]) end"
            for key in self.redis.client.scan_iter():
                self.redis.client.eval(script, 1, key)

    def play(self):
        weights = {
            self.mixed_batch: 60,
            self.search: 12,
            self.evict: 12,
            self.copy: 3,
            self.delete_a_run: 4,
            self.restart: 3,
            self.long_run: 1,
        }
        self.long_run()
        for step in self.chance.choices(list(weights), weights.values(), k=STEPS):
            step()
        self.evict()
        self.restart()
        for thread in THREADS:
            self.compare_list({"thread": thread}, 200)


@pytest.mark.parametrize("seed", SEEDS)
def test_embedded(start, seed):
    Run(f"embedded {seed}", [start(Gateway())]).play()


@pytest.mark.parametrize("seed", SEEDS)
def test_postgres_alone(start, postgres, seed):
    database = postgres.create_database()
    gateways = [start(Gateway(database=database)), start(Gateway("--cache-bytes", 100_000, database=database))]
    Run(f"postgres {seed}", gateways).play()


@pytest.mark.parametrize("seed", SEEDS)
def test_redis_and_postgres(start, postgres, seed):
    redis = start(Redis())
    stores = {"database": postgres.create_database(), "redis": redis.url}
    Run(f"hot {seed}", [start(Gateway(**stores)), start(Gateway("--cache-bytes", 100_000, **stores))], redis).play()


def test_one_changed_byte_is_noticed(start):
    run = Run(0, [start(Gateway())])
    run.long_run()
    run.compare_list({}, 200)
    [stored] = [thread for thread in run.reference.threads.values() if thread.checkpoints]
    oldest = stored.checkpoints["", stored.ids("")[0]]
    oldest["body"] = [oldest["body"][0], oldest["body"][1][:-1] + b"\1"]
    with pytest.raises(AssertionError):
        run.compare_list({}, 200)
