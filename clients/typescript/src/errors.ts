/** The gateway's stable error codes, and two of the client's own. */
export type ErrorCode =
  | "invalid_request"
  | "too_large"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "thread_deleted"
  | "thread_exists"
  | "thread_incomplete"
  | "checkpoint_exists"
  | "parent_missing"
  | "whole_state_needed"
  | "guard_violation"
  | "guard_conflict"
  | "policy_rejected"
  | "unavailable"
  | "backlog_full"
  | "overloaded"
  | "internal"
  /** No connection, or one that broke or fell silent. */
  | "unreachable"
  /** The answer did not come from a gateway, or holds data that JavaScript cannot read. */
  | "unexpected_response"
  | (string & {});

export class CheckgateError extends Error {
  override name = "CheckgateError";

  constructor(
    readonly code: ErrorCode,
    detail: string,
    options?: ErrorOptions,
  ) {
    super(`${code}: ${detail}`, options);
  }
}

/** The gateway or one of its stores stayed away through every retry. A write may have happened; repeating it is safe. */
export class UnavailableError extends CheckgateError {
  override name = "UnavailableError";
}

/** The error for an HTTP answer that is not a success: a gateway's problem document, or a proxy's page. */
export function httpError(status: number, body: string): CheckgateError {
  const Kind = [502, 503, 504].includes(status) ? UnavailableError : CheckgateError;
  const { code, detail } = parseProblem(body);
  if (typeof code === "string") return new Kind(code, String(detail));
  const excerpt = JSON.stringify(body.slice(0, 200));
  return new Kind("unexpected_response", `HTTP ${status} from something other than a Checkgate gateway: ${excerpt}`);
}

function parseProblem(body: string): { code?: unknown; detail?: unknown } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}
