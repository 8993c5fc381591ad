import pytest

from policies.modules import Tenant


@pytest.fixture
def tenant(gateway, namespace):
    return Tenant(gateway, namespace)


@pytest.fixture
def hot(hot_gateway, namespace):
    """Only with Redis does a write's durability show what its policy said."""
    return Tenant(hot_gateway, namespace)
