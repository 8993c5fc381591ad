// A namespace's policy module, its settings and its state guard.

import { find, get, namespacePath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { refresher } from "../lib/refresh.js";
import { notice } from "../lib/widgets.js";
import { jsonEditor } from "./editor.js";
import { moduleCard } from "./module.js";

/** @param {string[]} names */
const fields = (...names) => names.flatMap((name, index) => [index > 0 && ", ", h("code", {}, name)]);

const SETTINGS = {
  title: "Settings",
  help: [
    "JSON that the policy gets with each write. The default policy reads ",
    ...fields("consistency", "flush_ms", "batch_size", "ttl_seconds", "reject", "retention_seconds", "keep_last"),
    ". The last two delete data.",
  ],
  placeholder: 'For example:\n{"consistency": "write-through"}',
};
const GUARD = {
  title: "State guard",
  help: [
    "Catches a checkpoint that drops a channel, breaks a JSON Schema or hides another run. It reads ",
    ...fields("mode", "required", "schema", "linear"),
    ".",
  ],
  placeholder: 'There is none. For example:\n{"mode": "warn", "required": ["messages"]}',
  removable: true,
};

/** @param {string} namespace @param {AbortSignal} signal */
export function policyPage(namespace, signal) {
  const base = namespacePath(namespace);
  const problem = notice();
  const refresh = refresher(
    async () => {
      /** @type {[Policy, unknown]} */
      const [policy, rules] = await Promise.all([get(`${base}/policy`, {}, signal), find(`${base}/guard`, {}, signal)]);
      module.show(policy);
      settings.show(policy.settings);
      guard.show(rules);
      cards.hidden = false;
    },
    { gap: 0, signal, report: problem.report },
  );

  const module = moduleCard(`${base}/policy`, refresh);
  const settings = jsonEditor({ ...SETTINGS, path: `${base}/policy/settings` }, refresh);
  const guard = jsonEditor({ ...GUARD, path: `${base}/guard` }, refresh);
  const editors = h("div", { class: "grid" }, settings.element, guard.element);
  const cards = h("div", { class: "stack", hidden: true }, module.element, editors);
  refresh();

  const purpose = h("p", { class: "muted" }, "How this namespace's writes reach SQL, and how long they are kept.");
  return h("div", { class: "dashboard" }, h("header", {}, h("h1", {}, "Policy"), purpose), problem.element, cards);
}
