import pytest

from typescript.app import install


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    return install(tmp_path_factory.mktemp("app"))
