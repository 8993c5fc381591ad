// The threads of a namespace that SQL refused, each with a way to try again.

import { get, namespacePath, send, threadPath } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { moment, number } from "../lib/format.js";
import { refresher } from "../lib/refresh.js";
import { link } from "../lib/route.js";
import { card, longText, notice, table } from "../lib/widgets.js";

const REFRESH_MS = 2000;

/** @param {string} namespace @param {AbortSignal} signal */
export function deadLetters(namespace, signal) {
  const [problem, outcome] = [notice(), notice()];
  const body = h("div", { class: "scrolls" });
  let drawn = "";

  /** @param {DeadLetter} letter @returns {Child[]} */
  function row({ thread_id: thread, commits, since, error }) {
    const cells = [number(commits), moment(since), longText(error)];
    if (thread === null) return [h("span", { class: "muted" }, "a deleted thread"), ...cells, null];
    const sync = () => send(`${threadPath(namespace, thread)}/sync`, { method: "POST", signal });
    return [
      h("a", { href: link({ page: "threads", namespace, thread }) }, h("bdi", {}, thread)),
      ...cells,
      h("button", { type: "button", onclick: () => outcome.attempt(sync, `${thread} is synced.`) }, "Retry now"),
    ];
  }

  const refresh = refresher(
    async () => {
      /** @type {{items: DeadLetter[]}} */
      const { items } = await get(`${namespacePath(namespace)}/dead-letters`, {}, signal);
      refresh();
      if (JSON.stringify(items) === drawn) return;
      drawn = JSON.stringify(items);
      const none = h("p", { class: "muted" }, "None in this namespace. A thread that SQL refuses is listed here.");
      fill(body, items.length ? table(["Thread", "Commits", "Since", "Error", ""], items.map(row)) : none);
    },
    { gap: REFRESH_MS, signal, report: problem.report },
  );
  refresh();
  return card("Dead letters", problem.element, outcome.element, body);
}
