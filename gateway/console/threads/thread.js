// One thread, live: its summary, its history and the chosen checkpoint.

import { inspector } from "../checkpoint/inspector.js";
import { historyList } from "../history/list.js";
import { Outline } from "../history/outline.js";
import { threadPath } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { refresher } from "../lib/refresh.js";
import { link, onRoute } from "../lib/route.js";
import { follow } from "../lib/stream.js";
import { badge, durabilityBadge, empty, notice } from "../lib/widgets.js";
import { threadBadges } from "./list.js";

const SUMMARY_MS = 500;

/** @param {string} namespace @param {string} thread @param {AbortSignal} signal */
export function threadView(namespace, thread, signal) {
  const path = threadPath(namespace, thread);
  const outline = new Outline(path, signal);
  const checkpoint = inspector(path, outline, signal);
  const [streamProblem, summaryProblem, warning] = [notice(), notice(), notice()];
  const summary = h("div", { class: "summary" });
  const connection = h("span", { role: "status" });
  const panes = h("div", { class: "panes" }, historyList(outline, signal), checkpoint.element);
  const nothing = empty(
    "This thread has no checkpoints",
    "It was deleted, or has not begun. A new one will show here.",
  );
  nothing.hidden = true;

  const back = h("a", { class: "back" }, "‹ All threads");
  onRoute(({ page, search, status }) => back.setAttribute("href", link({ page, namespace, search, status })), signal);

  outline.watch(() => {
    panes.hidden = outline.loaded && outline.entries.size === 0;
    nothing.hidden = !panes.hidden;
    const { thread: known } = outline;
    if (!known) return fill(summary);
    const size = h("span", { class: "muted" }, `${count(known.checkpoints, "checkpoint")} · ${bytes(known.bytes)}`);
    fill(summary, ...threadBadges(known), durabilityBadge(known.durability), size);
  }, signal);

  // No event says that a write has reached SQL, so the console asks until all have.
  const summarise = refresher(
    async () => {
      if (!(await outline.settle())) summarise();
    },
    { gap: SUMMARY_MS, signal, report: summaryProblem.report },
  );

  follow(
    `${path}/events`,
    { checkpoint_ns: "*" },
    {
      async onEvent(name, data) {
        await outline.apply(name, data);
        checkpoint.notify(name, data);
        if (name === "warning") warning.say(`State guard: ${/** @type {{detail: string}} */ (data).detail}`, "warn");
        summarise();
      },
      onState(live, error) {
        fill(connection, live ? badge("live", "good") : badge("offline", "bad"));
        streamProblem.report(error);
      },
    },
    signal,
  );

  return h(
    "section",
    { class: "thread", "aria-label": "Thread" },
    h("header", {}, back, h("h1", { title: thread }, h("bdi", {}, thread)), summary, connection),
    h("div", { class: "problems" }, streamProblem.element, summaryProblem.element, warning.element),
    panes,
    nothing,
  );
}
