"""Appended to the conftest.py of LangGraph's own tests, so that they run on our saver."""

import os
import secrets

import pytest

from checkgate import CheckgateSaver


def _empty_saver():
    # Not uuid4, which some of the tests replace with a counter.
    return CheckgateSaver(os.environ["GATEWAY_UNDER_TEST"], namespace=f"upstream-{secrets.token_hex(16)}")


# LangGraph's stored snapshots are named after the parameter.
@pytest.fixture(params=["memory"])
def sync_checkpointer():
    return _empty_saver()


@pytest.fixture(params=["memory"])
async def async_checkpointer():
    return _empty_saver()


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if {"sync_checkpointer", "async_checkpointer"} & set(item.fixturenames)]
