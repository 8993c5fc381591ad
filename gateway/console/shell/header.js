// The bar above every page.

import { setToken, token } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { link, onRoute } from "../lib/route.js";
import { badge, textButton } from "../lib/widgets.js";
import { health } from "../operations/stores.js";
import { namespacePicker } from "./namespaces.js";
import { themeButton } from "./theme.js";

const PAGES = { threads: "Threads", operations: "Operations", policy: "Policy" };

/** @param {import("../operations/monitor.js").Monitor} monitor @param {AbortSignal} signal */
export function header(monitor, signal) {
  const links = Object.entries(PAGES).map(([page, title]) => {
    const anchor = h("a", {}, title);
    onRoute((current) => {
      anchor.href = link({ page, namespace: current.namespace });
      anchor.ariaCurrent = current.page === page ? "page" : null;
    }, signal);
    return anchor;
  });

  const state = h("span", { class: "health" });
  monitor.watch(() => fill(state, monitor.status && badge(...health(monitor.status, monitor.error))), signal);

  return h(
    "header",
    { class: "bar" },
    h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }), "Checkgate"),
    namespacePicker(signal),
    h("nav", { "aria-label": "Pages" }, ...links),
    h("div", { class: "tools" }, state, token() && textButton("Sign out", () => setToken(null)), themeButton()),
  );
}
