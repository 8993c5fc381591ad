// Edits one JSON document. The text is sent as it was typed, and the gateway judges it.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { card, notice } from "../lib/widgets.js";

/** @param {{title: string, path: string, help: Child[], onSaved: () => unknown}} options */
export function jsonEditor({ title, path, help, onSaved }) {
  const outcome = notice();
  let stored = "";
  const text = h("textarea", { "aria-label": title, rows: 9, spellcheck: "false", disabled: true });
  const button = h("button", { class: "primary", disabled: true }, `Save ${title.toLowerCase()}`);

  async function save() {
    const body = text.value;
    await send(path, { method: "PUT", body, headers: { "content-type": "application/json" } });
    stored = body;
    onSaved();
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    outcome.attempt(save, "Saved.");
  }

  /** Shows the stored document, unless that would overwrite an edit. @param {unknown} value */
  function show(value) {
    const edited = text.value !== stored;
    stored = pretty(value);
    if (!edited) text.value = stored;
    text.disabled = button.disabled = false;
  }

  const form = h("form", { onsubmit }, text, h("div", { class: "actions" }, button, outcome.element));
  return { element: card(title, h("p", { class: "muted" }, ...help), form), show };
}
