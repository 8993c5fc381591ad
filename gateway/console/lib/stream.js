// Server-sent events over fetch. An EventSource cannot send a header, and would put the token in the URL.

import { ApiError, isPassing, send, unreachable } from "./api.js";
import { parse } from "./json.js";
import { RETRY_MS, sleep, visible } from "./refresh.js";

/** Three missed keep-alives. */
const SILENCE_MS = 45_000;

/** The fields of each block, as the gateway writes them: one line a field. @param {Response} response */
async function* frames(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  /** @type {Record<string, string>} */
  let fields = {};
  let line = "";
  for (;;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) return;
    const pieces = value.split("\n");
    const unfinished = pieces.pop();
    for (const piece of pieces) {
      line += piece;
      const field = /^(\w*): ?(.*)$/s.exec(line);
      if (field) fields[field[1] || "comment"] = field[2];
      if (line === "") {
        yield fields;
        fields = {};
      }
      line = "";
    }
    line += unfinished;
  }
}

/**
 * @typedef {object} Listener
 * @property {(name: string, data: unknown) => unknown} onEvent awaited; if it fails, the event is delivered again
 * @property {(live: boolean, error: unknown) => void} onState
 */

/**
 * Follows a stream until `signal` aborts, resuming after each break. A hidden tab lets go of its connection, because
 * a browser has only six for each host.
 * @param {string} path @param {Query} query @param {Listener} listener @param {AbortSignal} signal
 */
export async function follow(path, query, { onEvent, onState }, signal) {
  let cursor = "";

  async function listen() {
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    const open = AbortSignal.any([signal, connection.signal]);
    document.addEventListener("visibilitychange", hangUp, { signal: open });
    let watchdog = setTimeout(hangUp, SILENCE_MS);
    try {
      const response = await send(path, { query, signal: open, headers: cursor ? { "last-event-id": cursor } : {} });
      let live = false;
      for await (const { event, id, data, comment = "" } of frames(response)) {
        // In an outage the status is still 200, and the cause comes as `: code: detail`.
        const outage = /^\w+: (.*)/s.exec(comment);
        if (outage) throw new ApiError(503, outage[1]);
        if (!live) onState(true, null);
        live = true;
        clearTimeout(watchdog);
        watchdog = setTimeout(hangUp, SILENCE_MS);
        if (data) await onEvent(event, parse(data));
        cursor = id ?? cursor;
      }
    } catch (error) {
      if (!open.aborted) throw error;
    } finally {
      clearTimeout(watchdog);
      hangUp();
    }
  }

  while (!signal.aborted) {
    await visible();
    const error = await listen().catch((failure) => failure);
    if (signal.aborted) return;
    onState(false, error ?? null);
    if (error && !isPassing(error)) return;
    await sleep(RETRY_MS);
  }
}
