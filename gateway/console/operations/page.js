// What an operator watches: the charts, the stores and the dead letters.

import { hasStatus } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";
import { notice } from "../lib/widgets.js";
import { chart } from "./chart.js";
import { deadLetters } from "./dead-letters.js";
import { storeCards } from "./stores.js";

/** @type {import("./chart.js").Measure[]} */
const MEASURES = [
  {
    title: "Commits",
    meaning: "Taken each second",
    field: "commitRate",
    format: (rate) => `${number(rate)}/s`,
    floor: 10,
  },
  { title: "Backlog", meaning: "Commits that SQL does not have yet", field: "backlog", format: number, floor: 10 },
  { title: "Sync lag", meaning: "Age of the oldest of them", field: "lag", format: duration, floor: 100 },
  {
    title: "Hit rate",
    meaning: "Thread look-ups that Redis answered",
    field: "hitRate",
    format: (rate) => `${number(rate)}%`,
    floor: 100,
  },
];

/** @param {string} namespace @param {import("./monitor.js").Monitor} monitor @param {AbortSignal} signal */
export function operationsPage(namespace, monitor, signal) {
  const problem = notice();
  const charts = h("div", { class: "grid charts" });
  const stores = h("div", { class: "grid" });
  monitor.watch(() => {
    const { status, error, samples } = monitor;
    problem.report(hasStatus(error, 403) ? new Error("Charts and stores need a token for every namespace.") : error);
    if (!status) return;
    fill(charts, ...MEASURES.map((measure) => chart(measure, samples)));
    fill(stores, ...storeCards(status));
    for (const part of [charts, stores]) part.classList.toggle("stale", Boolean(error));
  }, signal);

  return h(
    "div",
    { class: "dashboard" },
    h("header", {}, h("h1", {}, "Operations"), h("p", { class: "muted" }, "This gateway, across all namespaces.")),
    problem.element,
    charts,
    stores,
    deadLetters(namespace, signal),
  );
}
