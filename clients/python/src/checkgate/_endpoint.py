"""Where a gateway is, how to speak to it, and how long to keep trying."""

import math
import re
import ssl
from urllib.parse import quote, urlsplit

from ._failures import invalid
from .errors import CheckgateError, UnavailableError


class Endpoint:
    def __init__(self, url: str, namespace: str, token: str | None, timeout: float, retry_seconds: float) -> None:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise invalid("the gateway's URL must start with http:// or https://, as in http://127.0.0.1:7411")
        if parts.username is not None or parts.query or parts.fragment:
            raise invalid("the gateway's URL takes no user, query or fragment; pass a token as token=")
        if not namespace:
            raise invalid("namespace must not be empty")
        if not 0 < timeout < math.inf:
            raise invalid("timeout must be a finite number of seconds above 0")
        if not retry_seconds >= 0:
            raise invalid("retry_seconds must be 0 or more")
        # A token read from a file ends in a line break.
        token = token.strip() if token else None
        if token and not re.fullmatch(r"[ -~]+", token):
            raise invalid("the token must be one line of printable ASCII")

        self.tls = ssl.create_default_context() if parts.scheme == "https" else None
        self.host = parts.hostname
        self.port = parts.port or (443 if self.tls else 80)
        self.authority = parts.netloc.encode("idna").decode()
        self.origin = f"{parts.scheme}://{self.authority}"
        self.path = f"{quote(parts.path.rstrip('/'), safe='/%')}/v1/namespaces/{path_segment(namespace)}"
        self.headers = {"authorization": f"Bearer {token}"} if token else {}
        self.timeout = timeout
        self.retry_seconds = retry_seconds

    def unreachable(self, cause: BaseException) -> CheckgateError:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return CheckgateError("untrusted_certificate", f"cannot trust {self.origin}: {cause.verify_message}")
        reason = str(cause) or type(cause).__name__
        return UnavailableError("unavailable", f"no answer from the gateway at {self.origin}: {reason}")


def path_segment(text: str) -> str:
    # Dots are escaped too, or `..` would be read as a step up.
    return quote(text, safe="").replace(".", "%2E")
