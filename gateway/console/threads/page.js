// The threads of a namespace, beside the one that is open.

import { fill, h } from "../lib/dom.js";
import { whileSame } from "../lib/route.js";
import { empty } from "../lib/widgets.js";
import { threadList } from "./list.js";
import { threadView } from "./thread.js";

/** @param {string} namespace @param {AbortSignal} signal */
export function threadsPage(namespace, signal) {
  const list = threadList(namespace, signal);
  const page = h("div", { class: "threads" });
  whileSame(
    ({ thread }) => thread,
    ({ thread }, shown) => {
      page.classList.toggle("open", Boolean(thread));
      const view = thread
        ? threadView(namespace, thread, shown)
        : empty("Choose a thread", "Press ", h("kbd", {}, "/"), " to search, and the arrow keys to move.");
      // The list stays in place, and so keeps its scroll position.
      if (list.nextSibling) list.nextSibling.replaceWith(view);
      else fill(page, list, view);
    },
    signal,
  );
  return page;
}
