// Any JSON value as a tree. A branch is built when it is opened, and a long one a part at a time.

import { h } from "../lib/dom.js";
import { clip, count, number } from "../lib/format.js";
import { isObject } from "../lib/json.js";
import { longText, textButton } from "../lib/widgets.js";

const PART = 100;
/** Branches start open, from the top, until about this many lines are showing. */
const OPEN_LINES = 60;
const EMPTY = new Set(["null", '""', "[]", "{}"]);

/** @param {unknown} value @returns {[string, unknown][]} */
const childrenOf = (value) => (Array.isArray(value) || isObject(value) ? Object.entries(value) : []);

/** @param {unknown} value */
function leaf(value) {
  const literal = typeof value === "number" || typeof value === "boolean" || JSON.isRawJSON(value);
  return longText(JSON.stringify(value), typeof value === "string" ? "string" : literal ? "literal" : "muted");
}

/** @param {unknown} value */
function brief(value) {
  if (!childrenOf(value).length) return clip(JSON.stringify(value), 80);
  return Array.isArray(value) ? "[…]" : "{…}";
}

/** The first fields that hold something, and a mark if there are others. @param {[string, unknown][]} children */
function preview(children) {
  const first = children.slice(0, 8).map(([key, value]) => [clip(key, 40), brief(value)]);
  const shown = first.filter(([, text]) => !EMPTY.has(text)).map((field) => field.join(": "));
  return (shown.length < children.length ? [...shown, "…"] : shown).join(", ");
}

/**
 * @param {unknown} root
 * @param {Map<string, boolean>} [opened] the user's choices by path; pass the same map to keep them in a new tree
 */
export function jsonTree(root, opened = new Map()) {
  let lines = 0;

  /** @param {HTMLElement} body @param {[string, unknown][]} children @param {string[]} path @param {number} from */
  function addPart(body, children, path, from) {
    const part = children.slice(from, from + PART);
    lines += part.length;
    body.append(...part.map(([key, value]) => node(key, value, [...path, key])));
    const left = children.length - from - PART;
    if (left <= 0) return;
    const more = textButton(`Show more (${number(left)} left)`, () => {
      more.remove();
      addPart(body, children, path, from + PART);
    });
    body.append(more);
  }

  /** @param {string} key @param {unknown} value @param {string[]} path @returns {HTMLElement} */
  function node(key, value, path) {
    const label = h("bdi", { class: "label" }, clip(key, 1000) || '""');
    const children = childrenOf(value);
    if (!children.length) return h("div", { class: "leaf" }, label, leaf(value));

    const name = JSON.stringify(path);
    const body = h("div");
    const hint = Array.isArray(value)
      ? h("span", { class: "muted" }, `[${count(children.length, "item")}]`)
      : h("span", { class: "muted preview" }, `{${preview(children)}}`);
    const details = h("details", {}, h("summary", {}, label, hint), body);
    /** @param {boolean} open */
    const show = (open) => {
      details.open = open;
      if (open && !body.firstChild) addPart(body, children, path, 0);
    };
    const small = path.length === 1 || children.every(([, child]) => typeof child !== "object");
    show(opened.get(name) ?? (small && lines + children.length < OPEN_LINES));
    details.firstChild?.addEventListener("click", (event) => {
      event.preventDefault();
      opened.set(name, !details.open);
      show(!details.open);
    });
    return details;
  }

  const tree = h("div", { class: "json" });
  const children = childrenOf(root);
  if (children.length) addPart(tree, children, [], 0);
  else tree.append(leaf(root));
  return tree;
}
