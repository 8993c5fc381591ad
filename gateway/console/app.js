// Starts the console: asks for a token if the gateway does, picks a namespace and shows the page that the address names.

import { get, hasStatus, session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { refresher } from "./lib/refresh.js";
import { amend, onRoute, route, whileSame } from "./lib/route.js";
import { empty, notice } from "./lib/widgets.js";
import { Monitor } from "./operations/monitor.js";
import { operationsPage } from "./operations/page.js";
import { policyPage } from "./policy/page.js";
import { header } from "./shell/header.js";
import { listNamespaces } from "./shell/namespaces.js";
import { signIn } from "./shell/sign-in.js";
import { restoreTheme } from "./shell/theme.js";
import { threadsPage } from "./threads/page.js";

let life = new AbortController();

/** Stops all that is running, and gives the signal for what replaces it. */
function nextLife() {
  life.abort();
  life = new AbortController();
  return life.signal;
}

/** The namespace to start in. The console must open in an outage too, when SQL cannot list them. @param {AbortSignal} signal */
async function firstNamespace(signal) {
  const names = await listNamespaces(signal).catch((error) => (hasStatus(error, 503) ? [] : Promise.reject(error)));
  return names.find((name) => name === "default") ?? names[0] ?? "default";
}

/** @param {AbortSignal} signal */
async function showConsole(signal) {
  // This needs no store, so it learns at once whether the gateway wants a token.
  await get("v1/status", {}, signal).catch((error) => hasStatus(error, 403) || Promise.reject(error));
  const usual = route().namespace || (await firstNamespace(signal));
  onRoute(({ namespace }) => namespace || amend({ namespace: usual }), signal);
  onRoute(({ thread, namespace }) => {
    document.title = [thread, namespace, "Checkgate"].filter(Boolean).join(" · ");
  }, signal);

  const monitor = new Monitor(signal);
  const main = h("main");
  fill(document.body, header(monitor, signal), main);
  whileSame(
    ({ page, namespace }) => [page, namespace],
    ({ page, namespace = usual }, shown) => {
      if (page === "threads") fill(main, threadsPage(namespace, shown));
      else if (page === "operations") fill(main, operationsPage(namespace, monitor, shown));
      else if (page === "policy") fill(main, policyPage(namespace, shown));
      else fill(main, empty("No such page", "Choose one above."));
    },
    signal,
  );
}

function start() {
  const signal = nextLife();
  const { element, report } = notice();
  fill(document.body, element);
  refresher(() => showConsole(signal), { gap: 0, signal, report })();
}

session.addEventListener("change", start);
session.addEventListener("refused", (event) => {
  nextLife();
  signIn(/** @type {CustomEvent<Error>} */ (event).detail);
});
restoreTheme();
start();
