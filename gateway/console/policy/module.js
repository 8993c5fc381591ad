// The installed policy module: upload another, roll back, or return to the default.

import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, moment } from "../lib/format.js";
import { badge, card, notice, table } from "../lib/widgets.js";

/** @param {string} digest */
const shortDigest = (digest) => h("code", { title: digest }, digest.slice(0, 12));

/** @param {string} path @param {() => unknown} onChanged */
export function moduleCard(path, onChanged) {
  const outcome = notice();
  const active = h("p", { class: "active" });
  const versions = h("div", { class: "scrolls" });
  const file = h("input", { type: "file", accept: ".wasm,.wat", required: true, "aria-label": "Policy module" });

  /** @param {string} target @param {import("../lib/api.js").Options} request @param {string} success */
  const change = (target, request, success) => outcome.attempt(() => send(target, request).then(onChanged), success);

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const [body] = file.files ?? [];
    change(path, { method: "PUT", body, headers: { "content-type": "application/wasm" } }, `Installed ${body.name}.`);
  }

  /** Without a digest, it undoes the last change of module or settings. @param {string} [digest] */
  function rollBack(digest) {
    const headers = { "content-type": "application/json" };
    change(`${path}/rollback`, { method: "POST", body: JSON.stringify({ digest }), headers }, "Rolled back.");
  }

  /** @param {Policy["versions"][number]} version @returns {Child[]} */
  function row({ digest, installed_at, bytes: size, active }) {
    const onclick = () => rollBack(digest);
    const action = active ? badge("active", "good") : h("button", { type: "button", onclick }, "Roll back to this");
    return [shortDigest(digest), moment(installed_at), bytes(size), action];
  }

  /** @param {Policy} policy */
  function show(policy) {
    const onclick = () => change(path, { method: "DELETE" }, "The default policy is back.");
    fill(
      active,
      h("strong", {}, policy.default ? "The default policy" : "An uploaded module"),
      shortDigest(policy.digest),
      h("button", { type: "button", onclick: () => rollBack() }, "Undo the last change"),
      !policy.default && h("button", { type: "button", onclick }, "Return to the default"),
    );
    fill(versions, policy.versions.length > 0 && table(["Version", "Installed", "Size", ""], policy.versions.map(row)));
  }

  const upload = h("form", { class: "actions", onsubmit }, file, h("button", { class: "primary" }, "Install"));
  const help = h("p", { class: "muted" }, "A module is tried before it is installed. If it fails, this one stays.");
  return { element: card("Module", active, versions, upload, help, outcome.element), show };
}
