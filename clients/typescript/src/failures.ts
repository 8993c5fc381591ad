/** Picks the error for each way in which a call can fail. */

import * as errors from "./errors.js";

const BY_CODE = new Map<string, typeof errors.CheckgateError>([
  ["invalid_request", errors.InvalidRequestError],
  ["too_large", errors.InvalidRequestError],
  ["unauthorized", errors.AccessError],
  ["forbidden", errors.AccessError],
  ["guard_violation", errors.GuardViolationError],
  ["guard_conflict", errors.GuardConflictError],
  ["policy_rejected", errors.PolicyRejectedError],
  ["thread_deleted", errors.ThreadDeletedError],
  ["thread_exists", errors.ThreadExistsError],
]);
const RETRIED_STATUSES = [408, 429, 502, 503, 504];

export function failure(code: string, detail: string, retry = false, options?: ErrorOptions): errors.CheckgateError {
  const Kind = retry ? errors.UnavailableError : (BY_CODE.get(code) ?? errors.CheckgateError);
  return new Kind(code, detail, options);
}

export function invalid(detail: string): errors.CheckgateError {
  return failure("invalid_request", detail);
}

/** For a refused request, whether the gateway answered or a proxy in front of it. */
export function refusal(status: number, body: string): errors.CheckgateError {
  const retry = RETRIED_STATUSES.includes(status);
  const { code, detail } = parseProblem(body);
  if (typeof code === "string") return failure(code, String(detail), retry);
  const answer = `HTTP ${status} ${JSON.stringify(body.slice(0, 200))}`;
  const explanation = `the answer is not a Checkgate gateway's; check the URL: ${answer}`;
  return failure(retry ? "unavailable" : "unexpected_response", explanation, retry);
}

function parseProblem(body: string): { code?: unknown; detail?: unknown } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}
