"""A client behind a load balancer: it takes the gateways in turn, and retries what is refused or unanswered."""

import http.client
import itertools

from harness import wait_until

ATTEMPT_SECONDS = 2
PATIENCE_SECONDS = 90


class Refused(Exception):
    """An answer that a client retries."""


class RoundRobin:
    """One client's connections, each request going to the next gateway."""

    def __init__(self, gateways, timeout=ATTEMPT_SECONDS):
        self.connections = [http.client.HTTPConnection(gateway.address, timeout=timeout) for gateway in gateways]
        self.turns = itertools.cycle(self.connections)

    def send(self, method, path, body=None, headers=None):
        connection = next(self.turns)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Refused(repr(error)) from error
        if response.status == 503:
            raise Refused(content)
        return response.status, content

    def close(self):
        for connection in self.connections:
            connection.close()


def retry(attempt):
    return wait_until(attempt, "a request to be served", timeout=PATIENCE_SECONDS, ignoring=Refused)
