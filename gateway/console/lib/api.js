// Requests to the gateway's public API. The token travels only in a header, and is kept only by this tab.

import { parse } from "./json.js";

const TOKEN = "checkgate.token";

/** Fires `change` when the token is set or dropped, and `refused` when the gateway asks for a valid one. */
export const session = new EventTarget();

export const token = () => sessionStorage.getItem(TOKEN);

/** @param {string | null} value */
export function setToken(value) {
  if (value === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, value);
  session.dispatchEvent(new Event("change"));
}

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/** Whether the same request may succeed later. @param {unknown} error */
export const isPassing = (error) => [0, 429, 502, 503, 504].some((status) => hasStatus(error, status));

/** @param {string} namespace */
export const namespacePath = (namespace) => `v1/namespaces/${encodeURIComponent(namespace)}`;

/** @param {string} namespace @param {string} thread */
export const threadPath = (namespace, thread) => `${namespacePath(namespace)}/threads/${encodeURIComponent(thread)}`;

/** Leaves out what is null or undefined. @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return pairs.length ? `?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @returns {never} */
export function unreachable() {
  throw new ApiError(0, "The gateway cannot be reached.");
}

/** @typedef {{query?: Query, method?: string, body?: BodyInit, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** @param {string} path @param {Options} options */
export async function send(path, { query = {}, headers, ...options }) {
  // A browser resolves such a segment, escaped or not, and would ask for something else.
  if (/\/\.\.?(\/|$)/.test(path)) throw new ApiError(400, 'A browser cannot put the name "." or ".." in a URL.');
  const response = await fetch(path + queryString(query), {
    ...options,
    cache: "no-store",
    headers: { ...headers, ...(token() && { authorization: `Bearer ${token()}` }) },
  }).catch(unreachable);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const error = new ApiError(response.status, problem.detail ?? `The answer was HTTP ${response.status}.`);
  if (response.status === 401) session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

/** @template Answer @param {string} path @param {Query} [query] @param {AbortSignal} [signal] @returns {Promise<Answer>} */
export async function get(path, query, signal) {
  const response = await send(path, { query, signal });
  return /** @type {Answer} */ (parse(await response.text().catch(unreachable)));
}

/**
 * Like `get`, but null for what is known not to exist.
 * @template Answer @param {string} path @param {Query} [query] @param {AbortSignal} [signal]
 * @returns {Promise<Answer | null>}
 */
export async function find(path, query, signal) {
  try {
    return await get(path, query, signal);
  } catch (error) {
    if (hasStatus(error, 404)) return null;
    throw error;
  }
}
