// Samples the gateway's status each second, on every page, so that the charts have a past when they are opened.

import { get } from "../lib/api.js";
import { refresher } from "../lib/refresh.js";
import { Watched } from "../lib/watched.js";

export const SAMPLE_MS = 1000;
const WINDOW_MS = 120_000;

/** @typedef {{at: number, backlog: number, lag: number, hitRate: number | null, commitRate: number | null}} Sample */

export class Monitor extends Watched {
  /** @type {Status | null} */
  status = null;
  /** Why the last sample failed. @type {unknown} */
  error = null;
  /** @type {Sample[]} */
  samples = [];

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    const sample = refresher(
      async () => {
        this.#record(await get("v1/status", {}, signal));
        sample();
      },
      {
        gap: SAMPLE_MS,
        signal,
        report: (error) => {
          this.error = error;
          this.changed();
        },
      },
    );
    sample();
  }

  /** @param {Status} status */
  #record(status) {
    const at = Date.now();
    const [last, previous = status] = [this.samples.at(-1), this.status ?? undefined];
    const [hits, misses] = [status.hits - previous.hits, status.misses - previous.misses];
    const commits = status.commits - previous.commits;
    // Counters fall when the gateway restarts, and then give no rate.
    const counted = last && Math.min(hits, misses, commits) >= 0;
    const hitRate = counted && hits + misses > 0 ? (100 * hits) / (hits + misses) : null;
    const commitRate = counted ? (1000 * commits) / (at - last.at) : null;
    this.samples = this.samples.filter((sample) => at - sample.at < WINDOW_MS);
    this.samples.push({ at, backlog: status.backlog, lag: status.lag_ms, hitRate, commitRate });
    this.status = status;
  }
}
