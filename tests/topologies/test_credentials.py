"""TLS, passwords and narrow rights, and what a mistake in them looks like at start."""

import urllib.parse

import pytest
import trustme

from harness import Gateway, Postgres, Redis, checkgate, free_port, sql

PASSWORD = "s3cret/with@odd:signs"
QUOTED = urllib.parse.quote(PASSWORD, safe="")
NARROW_RIGHTS = "~cg:* &cg:* +@all -@admin -@dangerous +info"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def trust(authority):
    with authority.cert_pem.tempfile() as path:
        yield {"SSL_CERT_FILE": path}


def certify(server, authority):
    """Gives the server a file with its key and certificate."""
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    return server.write_private("server.pem", pem.bytes().decode())


@pytest.fixture(scope="module")
def database(authority):
    """Owned by a role with no other rights, and reachable by it only over TLS."""
    server = Postgres(ssl="on", fsync="off")
    pem = certify(server, authority)
    rules = "host all postgres 127.0.0.1/32 trust\nhostssl all agent 127.0.0.1/32 scram-sha-256\n"
    server.settings.update(ssl_cert_file=pem, ssl_key_file=pem, hba_file=server.write_private("hba.conf", rules))
    with server:
        sql(server.url(), f"CREATE ROLE agent LOGIN PASSWORD '{PASSWORD}'")
        sql(server.url(), "CREATE DATABASE agents OWNER agent")
        sql(server.url(), "CREATE DATABASE foreign_owned")
        sql(server.url("foreign_owned"), "CREATE SCHEMA granted AUTHORIZATION agent")
        yield f"postgres://agent:{QUOTED}@{server.address}/agents?sslmode=verify-full"


@pytest.fixture(scope="module")
def redis_url(authority):
    """Over TLS, as a user that may run neither CONFIG nor KEYS and may touch only the gateway's keys."""
    server = Redis(requirepass="the-default-user", tls_port=free_port(), tls_auth_clients="no")
    pem = certify(server, authority)
    server.settings.update(tls_cert_file=pem, tls_key_file=pem, user=f"agent on >{PASSWORD} {NARROW_RIGHTS}")
    with server:
        yield f"rediss://agent:{QUOTED}@127.0.0.1:{server.settings['tls_port']}"


def assert_stores_a_thread(gateway, durability):
    thread = "/v1/namespaces/default/threads/secure"
    assert gateway.http.post(f"{thread}/checkpoints", json={"values": {"step": 1}}).json()["durability"] == durability
    gateway.http.post(f"{thread}/sync").raise_for_status()
    assert gateway.stop() == 0
    assert gateway.start().http.get(f"{thread}/checkpoints/latest").json()["values"] == {"step": 1}
    assert "s3cret" not in gateway.logs
    assert "NOPERM" not in gateway.logs


def test_tls_and_passwords_for_both_stores(start, database, redis_url, trust):
    assert_stores_a_thread(start(Gateway(database=database, redis=redis_url, env=trust)), "hot")


def test_a_role_that_owns_only_its_schema(start, database, trust):
    database = database.replace("/agents", "/foreign_owned")
    assert_stores_a_thread(start(Gateway("--schema=granted", database=database, env=trust)), "durable")


def with_a_closed_port(url):
    return url.replace(f":{urllib.parse.urlsplit(url).port}", f":{free_port()}")


MISTAKES = {
    "database password": ("--database", lambda url: url.replace("s3cret", "s3cret-not"), "password"),
    "database port": ("--database", with_a_closed_port, "refused"),
    "database name": ("--database", lambda url: url.replace("/agents", "/absent"), "absent"),
    "database rights": ("--database", lambda url: url.replace("/agents", "/foreign_owned"), "permission"),
    "database scheme": ("--database", lambda url: url.replace("postgres:", "mysql:"), "postgres://"),
    "database password unescaped": ("--database", lambda url: url.replace(QUOTED, PASSWORD), "encode"),
    "redis password": ("--redis", lambda url: url.replace("s3cret", "s3cret-not"), "password"),
    "redis port": ("--redis", with_a_closed_port, "refused"),
    "redis scheme": ("--redis", lambda url: url.replace("rediss:", "http:"), "redis://"),
    "redis password unescaped": ("--redis", lambda url: url.replace(QUOTED, PASSWORD), "encode"),
}


def complaint(urls, env):
    flags = [f"{flag}={url}" for flag, url in urls.items()]
    result = checkgate("serve", f"--listen=127.0.0.1:{free_port()}", *flags, env=env, timeout=30)
    assert result.returncode != 0
    [line] = (result.stdout + result.stderr).splitlines()
    assert "s3cret" not in line
    assert "odd" not in line
    return line.lower()


@pytest.mark.parametrize(("flag", "spoil", "hint"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_at_start_gives_one_line(database, redis_url, trust, flag, spoil, hint):
    urls = {"--database": database, "--redis": redis_url}
    line = complaint({**urls, flag: spoil(urls[flag])}, trust)
    assert hint in line


def test_an_unknown_certificate_is_refused(postgres, database, redis_url):
    assert "certificate" in complaint({"--database": database}, {})
    assert "certificate" in complaint({"--database": postgres.create_database(), "--redis": redis_url}, {})
