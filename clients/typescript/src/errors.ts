/** The base of all errors. `code` is the gateway's stable error code. */
export class CheckgateError extends Error {
  constructor(
    readonly code: string,
    readonly detail: string,
    options?: ErrorOptions,
  ) {
    super(`${detail} (${code})`, options);
    this.name = new.target.name;
  }
}

/** The call is malformed or past a limit. Nothing was stored. */
export class InvalidRequestError extends CheckgateError {}
/** The token is missing, expired or does not allow this. */
export class AccessError extends CheckgateError {}
/** The namespace's state guard refused a checkpoint. */
export class GuardError extends CheckgateError {}
/** The checkpoint drops or empties a required channel, or breaks the schema. */
export class GuardViolationError extends GuardError {}
/** Under `linear`, another run continued the same checkpoint first. */
export class GuardConflictError extends GuardError {}
/** The namespace's policy refused the write. */
export class PolicyRejectedError extends CheckgateError {}
/** The thread was deleted while this run was using it. */
export class ThreadDeletedError extends CheckgateError {}
/** The target of a copy already has checkpoints. */
export class ThreadExistsError extends CheckgateError {}
/** The gateway or a store stayed away through every retry. A write may have happened; repeating it is safe. */
export class UnavailableError extends CheckgateError {}
