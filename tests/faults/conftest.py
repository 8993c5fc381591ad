import pytest

from harness import Gateway, Postgres, Proxy, Redis


@pytest.fixture(scope="module")
def breakable_postgres():
    """A test that stops it starts it again."""
    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture
def database(postgres):
    return postgres.create_database()


@pytest.fixture
def own_redis(start):
    return start(Redis(appendonly="yes", appendfsync="always"))


@pytest.fixture
def sql_link(start, postgres):
    return start(Proxy(postgres))


@pytest.fixture
def launch(start, database, own_redis, sql_link):
    """Starts a gateway on `own_redis` that reaches `database` through `sql_link`."""
    return lambda *flags: start(Gateway(*flags, database=sql_link.route(database), redis=own_redis.url))
