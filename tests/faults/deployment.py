"""Gateways that share one database and one Redis."""

import contextlib

from harness import Gateway, Proxy, Redis, wait_until


def settle(gateways):
    """Waits until all serve from Redis and list only each other: the next fault is then the only one."""

    def settled():
        statuses = [gateway.status() for gateway in gateways]
        views = {(status["mode"], status["epoch"], status["replicas"], status["durable_up"]) for status in statuses}
        return views == {("hot", statuses[0]["epoch"], len(gateways), True)}

    wait_until(settled, "every gateway to be back on Redis", timeout=90)


def start_together(gateways):
    for gateway in gateways:
        gateway.spawn()
    for gateway in gateways:
        gateway.wait_ready()
    settle(gateways)


@contextlib.contextmanager
def sql_alone(gateways):
    """Stops the gateways, and gives one with no Redis: it can serve only what they left in SQL."""
    for gateway in gateways:
        assert gateway.stop() == 0
    with Gateway(database=gateways[0].database, binary=gateways[0].binary) as reader:
        yield reader


class Deployment(contextlib.ExitStack):
    """Of several gateways, the last reaches Redis through `link`."""

    def __init__(self, postgres, size, binary=None):
        super().__init__()
        self.postgres = postgres
        self.size = size
        self.binary = binary

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.database = self.postgres.create_database()
            self.redis = stack.enter_context(Redis(appendonly="yes", repl_diskless_sync_delay=0))
            self.link = stack.enter_context(Proxy(self.redis))
            urls = [self.redis.url] * self.size
            if self.size > 1:
                urls[-1] = self.link.route(self.redis.url)
            self.gateways = [
                stack.enter_context(contextlib.closing(Gateway(database=self.database, redis=url, binary=self.binary)))
                for url in urls
            ]
            start_together(self.gateways)
            self.push(stack.pop_all())
        return self
