"""A LangGraph checkpoint saver for the Checkgate gateway."""

from ._search import ThreadSummary
from ._state import ThreadState
from .errors import (
    AccessError,
    CheckgateError,
    GuardConflictError,
    GuardError,
    GuardViolationError,
    InvalidRequestError,
    PolicyRejectedError,
    ThreadDeletedError,
    ThreadExistsError,
    UnavailableError,
)
from .saver import CheckgateSaver

__all__ = [
    "AccessError",
    "CheckgateError",
    "CheckgateSaver",
    "GuardConflictError",
    "GuardError",
    "GuardViolationError",
    "InvalidRequestError",
    "PolicyRejectedError",
    "ThreadDeletedError",
    "ThreadExistsError",
    "ThreadState",
    "ThreadSummary",
    "UnavailableError",
]
