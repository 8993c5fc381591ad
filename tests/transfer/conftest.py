import pytest

from transfer.commands import Side


@pytest.fixture
def side(gateway, namespace):
    """A fresh namespace, in each mode of the gateway."""
    return Side(gateway, namespace)


@pytest.fixture
def embedded(embedded_gateway, namespace):
    return Side(embedded_gateway, namespace)


@pytest.fixture
def hot(hot_gateway, namespace):
    return Side(hot_gateway, namespace)


@pytest.fixture(params=["postgres", "sqlite"])
def source(request, tmp_path):
    """Where an official saver may keep its tables."""
    if request.param == "sqlite":
        return tmp_path / "checkpoints.db"
    return request.getfixturevalue("postgres").create_database()
