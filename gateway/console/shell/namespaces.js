// The namespace picker.

import { get } from "../lib/api.js";
import { fill, h, moveFocus } from "../lib/dom.js";
import { refresher } from "../lib/refresh.js";
import { link, onRoute, route } from "../lib/route.js";
import { notice } from "../lib/widgets.js";

const NAME = /^[a-z0-9][a-z0-9_.-]{0,62}$/;
const MOST_LISTED = 10_000;
const MOST_SHOWN = 100;

/** The namespaces that hold a thread, or the only one that the token may use. @param {AbortSignal} signal */
export async function listNamespaces(signal) {
  /** @type {string[]} */
  const names = [];
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {Page<string>} */
    const page = await get("v1/namespaces", { cursor }, signal);
    names.push(...page.items);
    cursor = page.next;
  } while (cursor && names.length < MOST_LISTED);
  return names;
}

/** @param {AbortSignal} signal */
export function namespacePicker(signal) {
  /** @type {string[]} */
  let names = [];
  const problem = notice();
  const current = h("strong");
  const choices = h("div", { class: "choices" });
  const input = h("input", {
    "aria-label": "Find a namespace",
    placeholder: "Find or type a namespace",
    spellcheck: "false",
    autofocus: true,
    oninput: render,
  });

  /** @param {string} namespace */
  function choice(namespace) {
    const href = link({ page: route().page, namespace });
    const note = !names.includes(namespace) && h("span", { class: "muted" }, "not listed");
    return h("a", { class: "choice", href, onclick: () => popover.hidePopover() }, h("span", {}, namespace), note);
  }

  function render() {
    const typed = input.value.trim().toLowerCase();
    const matches = names.filter((name) => name !== typed && name.includes(typed)).slice(0, MOST_SHOWN);
    // A namespace exists once it is used, so one with no threads can still be opened and given a policy.
    if (names.includes(typed)) matches.unshift(typed);
    else if (NAME.test(typed)) matches.push(typed);
    const hint =
      !matches.length &&
      h("p", { class: "muted" }, "A name has lower-case letters, digits, dots, dashes and underscores.");
    fill(choices, ...matches.map(choice), hint);
  }

  const load = refresher(
    async () => {
      const listed = await listNamespaces(signal);
      if (String(listed) === String(names)) return;
      names = listed;
      render();
    },
    { gap: 0, signal, report: problem.report },
  );

  const popover = h(
    "div",
    {
      id: "namespaces",
      popover: true,
      onbeforetoggle: (/** @type {ToggleEvent} */ event) => {
        if (event.newState !== "open") return;
        input.value = "";
        render();
        load();
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        if (event.key === "Enter" && event.target === input) {
          // Or the key would go on to press the button that the focus returns to.
          event.preventDefault();
          choices.querySelector("a")?.click();
        }
        moveFocus(event, [input, ...choices.querySelectorAll("a")]);
      },
    },
    input,
    problem.element,
    choices,
  );

  onRoute(({ namespace }) => fill(current, namespace), signal);
  const button = h(
    "button",
    { type: "button", class: "picker", popovertarget: popover.id },
    h("span", { class: "muted" }, "Namespace "),
    current,
  );
  return h("div", { class: "namespace" }, button, popover);
}
