// A small line chart of the samples so far.

import { h, svg } from "../lib/dom.js";
import { SAMPLE_MS } from "./monitor.js";

const [WIDTH, HEIGHT] = [240, 64];
const SHORTEST_MS = 20_000;
/** Samples further apart than this are not joined: the tab was hidden, or the gateway away. */
const GAP_MS = 5 * SAMPLE_MS;

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} meaning
 * @property {"backlog" | "lag" | "hitRate" | "commitRate"} field
 * @property {(value: number) => string} format
 * @property {number} floor the least that the top of the chart stands for
 */

/** @param {Measure} measure @param {import("./monitor.js").Sample[]} samples */
export function chart({ title, meaning, field, format, floor }, samples) {
  const points = samples.flatMap(({ at, [field]: value }) => (value === null ? [] : [{ at, value }]));
  const peak = Math.max(0, ...points.map(({ value }) => value));
  const now = samples.at(-1)?.at ?? 0;
  const span = Math.max(SHORTEST_MS, now - (samples[0]?.at ?? 0));
  const x = (/** @type {number} */ at) => WIDTH * (1 - (now - at) / span);
  const y = (/** @type {number} */ value) => HEIGHT * (1 - value / Math.max(peak, floor));

  /** @type {(typeof points)[]} */
  const runs = [];
  for (const [index, point] of points.entries()) {
    if (index === 0 || point.at - points[index - 1].at > GAP_MS) runs.push([]);
    runs[runs.length - 1].push(point);
  }
  const shapes = runs.flatMap((run) => {
    const line = `M${run.map(({ at, value }) => `${x(at)} ${y(value)}`).join("L")}h0`;
    return [
      svg("path", { class: "area", d: `${line}V${HEIGHT}H${x(run[0].at)}z` }),
      svg("path", { class: "line", d: line }),
    ];
  });

  const last = points.at(-1);
  return h(
    "section",
    { class: "card chart", "aria-label": title },
    h("h2", {}, title),
    h("strong", {}, last && now - last.at <= GAP_MS ? format(last.value) : "–"),
    h("p", { class: "muted" }, meaning),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes),
    h(
      "footer",
      { class: "muted" },
      h("span", {}, `last ${Math.round(span / 1000)} s`),
      last && h("span", {}, `peak ${format(peak)}`),
    ),
  );
}
