"""Picks the error for each way in which a call can fail."""

import json

from langgraph.checkpoint.base import TranscriptConflictError

from .errors import (
    AccessError,
    CheckgateError,
    GuardConflictError,
    GuardViolationError,
    InvalidRequestError,
    PolicyRejectedError,
    ThreadDeletedError,
    ThreadExistsError,
    UnavailableError,
)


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


def invalid(detail: str) -> InvalidRequestError:
    return InvalidRequestError("invalid_request", detail)


def ended_early() -> UnavailableError:
    """A proxy can close a response in good order after the gateway died halfway through it."""
    return UnavailableError("unavailable", "the gateway's answer ended early")
