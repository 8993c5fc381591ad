"""What the saver raises. Every error carries the gateway's stable `code`."""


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
