// Asks for a token.

import { setToken, token } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { notice } from "../lib/widgets.js";

/** @param {Error} refusal */
export function signIn(refusal) {
  const problem = notice();
  if (token()) problem.report(refusal);
  // It has no name, so not even a form sent by the browser itself could carry it.
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const pasted = input.value.trim().replace(/^Bearer\s+/i, "");
    if (/^[ -~]+$/.test(pasted)) setToken(pasted);
    else problem.report(new Error("A token holds only ASCII letters, digits and punctuation. Copy it again."));
  }

  const form = h(
    "form",
    { class: "card sign-in", onsubmit },
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h1", {}, "Sign in to Checkgate"),
    h(
      "p",
      { class: "muted" },
      "Paste the gateway's secret, or a token from ",
      h("code", {}, "checkgate token"),
      ". Only this tab keeps it.",
    ),
    h("label", { for: "token" }, "Token"),
    input,
    problem.element,
    h("button", { class: "primary" }, "Sign in"),
  );
  fill(document.body, h("main", {}, form));
  input.focus();
}
