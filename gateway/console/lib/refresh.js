// When the console asks again.

import { isPassing } from "./api.js";

export const RETRY_MS = 1000;

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Resolves once this tab can be seen. */
export async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Returns a function that asks for `job` to run. Runs never overlap and are `gap` ms apart, and all that is asked for
 * during one is met by the next. A failure that may pass is retried.
 * @param {() => Promise<unknown>} job
 * @param {{gap: number, signal: AbortSignal, report: (error: unknown) => void}} options `report` gets null on success
 */
export function refresher(job, { gap, signal, report }) {
  let wanted = false;
  let running = false;

  async function attempt() {
    try {
      await job();
      if (!signal.aborted) report(null);
    } catch (error) {
      if (!signal.aborted) report(error);
      if (!isPassing(error)) return;
      wanted = true;
      await sleep(RETRY_MS);
    }
  }

  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted && !signal.aborted) {
      await visible();
      wanted = false;
      await attempt();
      await sleep(gap);
    }
    running = false;
  };
}
