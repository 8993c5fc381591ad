// Edits one JSON document. The text is sent as it was typed, and the gateway judges it.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { card, notice } from "../lib/widgets.js";

/**
 * @param {{title: string, path: string, help: Child[], placeholder: string, removable?: boolean}} options
 * @param {() => unknown} onChanged
 */
export function jsonEditor({ title, path, help, placeholder, removable }, onChanged) {
  const outcome = notice();
  let stored = "";
  const text = h("textarea", { "aria-label": title, rows: 8, spellcheck: "false", required: true, placeholder });

  async function save() {
    const body = text.value;
    await send(path, { method: "PUT", body, headers: { "content-type": "application/json" } });
    stored = body;
    onChanged();
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    outcome.attempt(save, "Saved.");
  }

  const onclick = () => outcome.attempt(() => send(path, { method: "DELETE" }).then(onChanged), "Removed.");
  const remove = h("button", { type: "button", onclick }, "Remove");

  /** Shows the stored document, unless that would overwrite an edit. @param {unknown} value null if there is none */
  function show(value) {
    const edited = text.value !== stored;
    stored = value === null ? "" : pretty(value);
    if (!edited) text.value = stored;
    remove.hidden = !removable || value === null;
  }

  const submit = h("button", { class: "primary" }, `Save ${title.toLowerCase()}`);
  const form = h("form", { onsubmit }, text, h("div", { class: "actions" }, submit, remove, outcome.element));
  return { element: card(title, h("p", { class: "muted" }, ...help), form), show };
}
