"""Fixtures for every suite. A test that breaks a server starts its own, with `start`."""

import contextlib
import shutil
import signal
import uuid

import pytest

from harness import Gateway, Postgres, Redis
from harness.process import log_folder

pytest_plugins = ["harness.browser"]

LOG_TAIL_BYTES = 4000


@pytest.fixture(scope="session")
def postgres():
    """Shared: take a database of your own with `postgres.create_database()`."""
    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    """Shared: gateways on different databases keep apart in it."""
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def embedded_gateway():
    with Gateway() as server:
        yield server


@pytest.fixture(scope="session")
def hot_gateway(postgres, redis):
    with Gateway(database=postgres.create_database(), redis=redis.url) as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "hot"])
def gateway(request):
    return request.getfixturevalue(f"{request.param}_gateway")


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def start():
    """`start(Redis())` starts a server, and cleans it up after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def pytest_configure():
    # Servers are cleaned up when the run is terminated, as they are after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.failed:
        for log in sorted(log_folder().iterdir()):
            if log.stat().st_mtime >= call.start:
                report.sections.append((str(log), log.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace")))
    return report


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if not session.testsfailed:
        shutil.rmtree(log_folder())
