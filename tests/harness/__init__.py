"""Real servers for black-box tests, each on a free loopback port.

Every class is a context manager that starts on entry and cleans up on exit.
"""

from .gateway import ROOT, Gateway, bare_put, checkgate
from .postgres import PgBouncer, Postgres, sql
from .process import HOST, Server, free_port, program, wait_until
from .proxy import Proxy
from .redis import Redis, RedisCluster, RedisSentinel, Valkey

__all__ = [
    "HOST",
    "ROOT",
    "Gateway",
    "PgBouncer",
    "Postgres",
    "Proxy",
    "Redis",
    "RedisCluster",
    "RedisSentinel",
    "Server",
    "Valkey",
    "bare_put",
    "checkgate",
    "free_port",
    "program",
    "sql",
    "wait_until",
]
