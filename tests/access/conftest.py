import httpx
import pytest

from harness import Gateway
from rest.api import SECRET

PREVIOUS_SECRET = "the-secret-that-is-being-retired-0123456789"


@pytest.fixture(scope="module")
def guarded():
    flags = ["--cors-origin=https://App.example.com/,http://localhost:3000", "--log-level=debug"]
    with Gateway(*flags, secret=SECRET, env={"CHECKGATE_PREVIOUS_SECRET": PREVIOUS_SECRET}) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def stranger(guarded):
    """A client that does not know the secret."""
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=60) as client:
        yield client
