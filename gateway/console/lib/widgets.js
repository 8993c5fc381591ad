// Small parts that every page uses.

import { fill, h } from "./dom.js";
import { clip, number } from "./format.js";

const SHORT_TEXT = 4000;

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @param {string} text @param {Tone} [tone] @param {string} [title] */
export const badge = (text, tone = "plain", title = undefined) => h("span", { class: `badge ${tone}`, title }, text);

/** @param {Durability} durability */
export function durabilityBadge(durability) {
  return durability === "durable"
    ? badge("durable", "good", "Committed in SQL")
    : badge("hot", "warn", "In Redis, on its way to SQL");
}

/** @param {string} title @param {Child[]} explanation */
export function empty(title, ...explanation) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...explanation));
}

/** @param {string} title @param {Child[]} content */
export function card(title, ...content) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...content);
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h("dl", { class: "facts" }, ...pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))))),
  );
}

/** @param {string} label @param {() => unknown} onclick */
export const textButton = (label, onclick) => h("button", { type: "button", class: "text", onclick }, label);

/** Text that may run to megabytes: the start, and the rest on request. @param {string} text @param {string} [kind] */
export function longText(text, kind = "") {
  const element = h("span", { class: `stored ${kind}` }, clip(text, SHORT_TEXT));
  if (text.length > SHORT_TEXT) {
    element.append(textButton(`Show all ${number(text.length)} characters`, () => fill(element, text)));
  }
  return element;
}

/** A line that shows the outcome of the last request, and is hidden while there is nothing to say. */
export function notice() {
  const element = h("p", { class: "notice", role: "alert" });

  /** @param {string} text @param {Tone} tone */
  function say(text, tone) {
    element.className = `notice ${tone}`;
    if (element.textContent !== text) element.textContent = text;
  }

  /** @param {unknown} error null to clear */
  const report = (error) => say(error instanceof Error ? error.message : "", "bad");

  /** Runs what the user asked for. @param {() => Promise<unknown>} action @param {string} success */
  async function attempt(action, success) {
    report(null);
    try {
      await action();
      say(success, "good");
    } catch (error) {
      report(error);
    }
  }

  return { element, say, report, attempt };
}
