import pytest

from rest.api import Thread


@pytest.fixture
def thread(gateway, namespace):
    return Thread(gateway, namespace)
