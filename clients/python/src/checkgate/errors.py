"""What the saver raises. Every error carries the gateway's stable `code`."""

import json

from langgraph.checkpoint.base import TranscriptConflictError


class CheckgateError(Exception):
    """The base of all errors. `detail` says what happened and what to do."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class InvalidRequestError(CheckgateError, ValueError):
    """The call is malformed or past a limit. Nothing was stored."""


class AccessError(CheckgateError):
    """The token is missing, expired or does not allow this."""


class GuardError(CheckgateError):
    """The namespace's state guard refused a checkpoint."""


class GuardViolationError(GuardError):
    """The checkpoint drops or empties a required channel, or breaks the schema."""


class GuardConflictError(GuardError):
    """Under `linear`, another run continued the same checkpoint first."""


class PolicyRejectedError(CheckgateError):
    """The namespace's policy refused the write."""


class ThreadDeletedError(CheckgateError):
    """The thread was deleted while this run was using it."""


class ThreadExistsError(CheckgateError):
    """The target of a copy already has checkpoints."""


class UnavailableError(CheckgateError):
    """The gateway or a store stayed away through every retry. A write may have happened; repeating it is safe."""


class _TranscriptTakenError(CheckgateError, TranscriptConflictError):
    """LangGraph catches this and saves the checkpoint again as a fork of the transcript."""


_BY_CODE: dict[str, type[CheckgateError]] = {
    "invalid_request": InvalidRequestError,
    "too_large": InvalidRequestError,
    "transcript_invalid": InvalidRequestError,
    "transcript_conflict": _TranscriptTakenError,
    "unauthorized": AccessError,
    "forbidden": AccessError,
    "guard_violation": GuardViolationError,
    "guard_conflict": GuardConflictError,
    "policy_rejected": PolicyRejectedError,
    "thread_deleted": ThreadDeletedError,
    "thread_exists": ThreadExistsError,
}
_RETRIED_STATUSES = frozenset({408, 429, 502, 503, 504})


def from_failure(code: str, detail: str, retry: bool) -> CheckgateError:
    kind = UnavailableError if retry else _BY_CODE.get(code, CheckgateError)
    return kind(code, detail)


def from_response(status: int, body: bytes | bytearray) -> CheckgateError:
    """The error for a refused request, whether the gateway answered or a proxy in front of it."""
    retry = status in _RETRIED_STATUSES
    try:
        problem = json.loads(body)
        return from_failure(problem["code"], problem["detail"], retry)
    except (ValueError, LookupError, TypeError):
        error = unexpected(f"HTTP {status} {bytes(body[:200])!r}")
        return UnavailableError("unavailable", error.detail) if retry else error


def unexpected(answer: str) -> CheckgateError:
    return CheckgateError("unexpected_response", f"the answer is not a Checkgate gateway's; check the URL: {answer}")
