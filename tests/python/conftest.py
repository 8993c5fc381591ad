import pytest

from checkgate import CheckgateSaver


@pytest.fixture
def saver(gateway, namespace):
    return CheckgateSaver(gateway.url, namespace=namespace)


@pytest.fixture
def rest(gateway, namespace):
    """`rest("GET", "threads/t")` calls a route of the saver's namespace, and checks the status."""

    def call(method, path, status=None, **options):
        response = gateway.http.request(method, f"/v1/namespaces/{namespace}/{path}", **options)
        assert response.status_code == status if status else response.is_success, response.text
        return response.json() if response.content else None

    return call
