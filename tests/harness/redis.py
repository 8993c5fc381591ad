"""Redis and Valkey: alone, as a Cluster and under Sentinel."""

import contextlib
import shutil

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .process import HOST, Server, free_port, program, wait_until


class Redis(Server):
    """Keeps nothing on disk unless told to. Settings take underscores: `Redis(maxmemory_policy="allkeys-lru")`."""

    executable = "redis-server"

    def __init__(self, **settings):
        super().__init__()
        self.settings = {"bind": HOST, "port": self.port, "save": "", **settings}
        self.url = f"redis://{self.address}"
        self.client = redis.Redis(
            HOST, self.port, password=settings.get("requirepass"), socket_timeout=10, retry=Retry(NoBackoff(), 1)
        )

    def command(self):
        words = [program(self.executable)]
        for name, value in self.settings.items():
            words += [f"--{name.replace('_', '-')}", *str(value).split(" ")]
        return words

    def is_ready(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def is_in_sync(self):
        """Of a replica."""
        return self.client.info("replication")["master_link_status"] == "up"

    def expiring_keys(self):
        return [key for key in self.client.scan_iter() if self.client.pttl(key) > 0]

    def wipe(self):
        """Removes what a stopped server kept on disk."""
        shutil.rmtree(self.folder)
        self.folder.mkdir()

    def close(self):
        self.client.close()
        super().close()


class Valkey(Redis):
    executable = "valkey-server"


class _Sentinel(Redis):
    def __init__(self, service, primary):
        super().__init__()
        self.write_private(
            "sentinel.conf",
            f"bind {HOST}\nport {self.port}\n"
            f"sentinel monitor {service} {HOST} {primary.port} 1\n"
            f"sentinel down-after-milliseconds {service} 1000\n"
            f"sentinel failover-timeout {service} 3000\n",
        )

    def command(self):
        return [program(self.executable), "sentinel.conf", "--sentinel"]


class _Group(contextlib.ExitStack):
    def __enter__(self):
        try:
            self.assemble()
        except BaseException:
            self.close()
            raise
        return self


class RedisCluster(_Group):
    """Three primaries."""

    SLOTS = 16_384

    def assemble(self):
        self.nodes = [self.enter_context(Redis(cluster_enabled="yes", cluster_port=free_port())) for _ in range(3)]
        self.url = "redis+cluster://" + ",".join(node.address for node in self.nodes)
        first = self.nodes[0]
        for index, node in enumerate(self.nodes):
            low, high = (self.SLOTS * bound // len(self.nodes) for bound in (index, index + 1))
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", low, high - 1)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for node in self.nodes[1:]:
            node.client.execute_command("CLUSTER", "MEET", HOST, first.port, first.settings["cluster_port"])
        wait_until(self.is_whole, "the cluster to form")

    def is_whole(self):
        return all(b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO") for node in self.nodes)


class RedisSentinel(_Group):
    """A primary, a replica and one sentinel."""

    SERVICE = "checkpoints"

    def assemble(self):
        primary = self.enter_context(Redis(repl_diskless_sync_delay=0))
        replica = self.enter_context(Redis(repl_diskless_sync_delay=0, replicaof=f"{HOST} {primary.port}"))
        wait_until(replica.is_in_sync, "the replica to sync")
        self.nodes = [primary, replica]
        self.sentinel = self.enter_context(_Sentinel(self.SERVICE, primary))
        self.url = f"redis+sentinel://{self.sentinel.address}/{self.SERVICE}"
        wait_until(lambda: self.sentinel.client.sentinel_slaves(self.SERVICE), "the sentinel to find the replica")

    @property
    def primary(self):
        port = self.sentinel.client.sentinel_master(self.SERVICE)["port"]
        return next(node for node in self.nodes if node.port == port)
