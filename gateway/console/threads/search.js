// Turns what is typed in the search box into requests.

import { find, get, namespacePath, threadPath } from "../lib/api.js";
import { parse } from "../lib/json.js";

const PAGE = 50;
/** The API cannot search for part of an id, so the console reads this many threads at a time and looks itself. */
const SCAN = 1000;
const LONGEST_ID = 1024;
const PAIR = /([^\s=]+)\s*=\s*("(?:[^"\\]|\\.)*"|\S+)/g;

/** @param {string} text */
function jsonOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** The metadata filter that `key=value …` or a JSON object asks for; null for other text. @param {string} text */
export function metadataFilter(text) {
  if (text.startsWith("{")) return jsonOrText(text) === text ? null : text;
  if (!text || text.replace(PAIR, "").trim()) return null;
  const pairs = [...text.matchAll(PAIR)].map(([, key, value]) => [key, jsonOrText(value)]);
  return JSON.stringify(Object.fromEntries(pairs));
}

/**
 * The first `pages` pages of matches. A thread with exactly this id comes first, however old it is.
 * @param {string} namespace @param {{search?: string, status?: string}} wanted @param {number} pages
 * @param {AbortSignal} signal
 */
export async function searchThreads(namespace, { search = "", status }, pages, signal) {
  const text = search.trim();
  const metadata = metadataFilter(text);
  const part = metadata ? "" : text.toLowerCase();
  /** @type {Map<string, Thread>} */
  const found = new Map();

  if (/[^.]/.test(text) && new Blob([text]).size <= LONGEST_ID) {
    /** @type {Thread | null} */
    const exact = await find(threadPath(namespace, text), {}, signal);
    if (exact && (!status || exact.status === status)) found.set(text, exact);
  }

  /** @type {string | null} */
  let cursor = null;
  for (let read = 0; read < pages; read++) {
    const query = { status, metadata, cursor, limit: part ? SCAN : PAGE };
    /** @type {Page<Thread>} */
    const page = await get(`${namespacePath(namespace)}/threads`, query, signal);
    for (const thread of page.items) {
      if (thread.thread_id.toLowerCase().includes(part)) found.set(thread.thread_id, thread);
    }
    cursor = page.next;
    if (!cursor) break;
  }
  return { threads: [...found.values()], more: cursor !== null };
}
