"""PostgreSQL, and PgBouncer in front of it."""

import signal
import subprocess
import uuid
from pathlib import Path

import psycopg

from .process import HOST, Server, program

# Debian keeps the server's programs off PATH.
_PROGRAM_FOLDERS = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)


def sql(url, query, parameters=None):
    """Runs a query on a connection of its own, and returns its rows."""
    with psycopg.connect(url, autocommit=True, connect_timeout=10, prepare_threshold=None) as connection:
        cursor = connection.execute(query, parameters)
        return cursor.fetchall() if cursor.description else []


def _answers(url):
    try:
        return sql(url, "SELECT 1")
    except psycopg.OperationalError:
        return False


class Postgres(Server):
    """A new cluster with stock settings, but for those given: `Postgres(fsync="off")`."""

    stop_signal = signal.SIGINT
    # Unlike SIGKILL, this frees the shared memory.
    close_signal = signal.SIGQUIT
    refuses_root = True

    def __init__(self, password=None, **settings):
        super().__init__()
        self.password = password
        self.settings = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": "", **settings}
        options = ["--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", "--username=postgres", "--auth=trust"]
        if password:
            options += ["--auth=scram-sha-256", f"--pwfile={self.write_private('password', password)}"]
        initdb = [program("initdb", *_PROGRAM_FOLDERS), *options, "data"]
        subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.identity)

    def command(self):
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return [program("postgres", *_PROGRAM_FOLDERS), "-D", "data", *settings]

    def is_ready(self):
        return _answers(self.url())

    def url(self, database="postgres"):
        password = f":{self.password}" if self.password else ""
        return f"postgres://postgres{password}@{self.address}/{database}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Server):
    """Transaction pooling, with stock settings otherwise."""

    refuses_root = True

    def __init__(self, postgres, server_connections=2):
        super().__init__()
        self.postgres = postgres
        users = self.write_private("users.txt", '"postgres" ""\n')
        self.write_private(
            "pgbouncer.ini",
            f"[databases]\n* = host={HOST} port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {server_connections}\n",
        )

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    def is_ready(self):
        return _answers(self.route(self.postgres.url()))

    def route(self, url):
        """A URL of the PostgreSQL server, rewritten to pass through this pooler."""
        return url.replace(self.postgres.address, self.address)

    def create_database(self):
        return self.route(self.postgres.create_database())
