"""Real Chromium: `with chromium() as browser`, or the fixtures `browser` and `page`."""

import contextlib

import pytest
from playwright.sync_api import expect, sync_playwright

from .process import program

PATIENCE_MS = 30_000


@contextlib.contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--no-proxy-server"])


@pytest.fixture(scope="module")
def browser():
    """One for each module: while it lives it runs an event loop, which would break other modules' async tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab with storage of its own. An uncaught exception in it fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        uncaught = []
        context.on("weberror", lambda event: uncaught.append(event.error))
        yield context.new_page()
    assert not uncaught
