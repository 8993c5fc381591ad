import pytest

from console.driver import Console


@pytest.fixture
def open_console(page, namespace):
    """`open_console(gateway)`. The test fails if the page breaks its security policy or leaves the gateway."""
    consoles, violations = [], []
    page.on("console", lambda message: "Content Security Policy" in message.text and violations.append(message.text))

    def open_on(gateway):
        consoles.append(Console(page, gateway, namespace))
        return consoles[-1]

    yield open_on
    assert not violations
    for console in consoles:
        assert [url for url in console.requested if not url.startswith(f"{console.gateway.url}/")] == []


@pytest.fixture
def console(open_console, hot_gateway):
    return open_console(hot_gateway)
