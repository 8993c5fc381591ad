// What a step changed: a checkpoint against its parent.

import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { badge, empty, textButton } from "../lib/widgets.js";
import { diff } from "./diff.js";
import { jsonTree } from "./json-tree.js";
import { isMessage, messageView } from "./message.js";
import { unresolvedNotes, writesTree } from "./writes.js";

const PART = 50;

/** @param {import("./diff.js").Path} path */
function pathText([channel, ...rest]) {
  const steps = rest.map((key) => (/^[a-z_]\w*$/i.test(String(key)) ? `.${key}` : `[${JSON.stringify(key)}]`));
  return clip([channel, ...steps].join(""), 1000);
}

/** @param {unknown} value @param {"del" | "ins"} tag */
function side(value, tag) {
  return value !== undefined && h(tag, {}, isMessage(value) ? messageView(value) : jsonTree(value));
}

/** @param {import("./diff.js").Change} change */
function changeView({ path, before, after }) {
  let kind = badge("changed");
  if (before === undefined) kind = badge("added", "good");
  if (after === undefined) kind = badge("removed", "bad");
  const title = h("h3", {}, h("code", {}, pathText(path)), " ", kind);
  return h("section", { class: "change" }, title, side(before, "del"), side(after, "ins"));
}

/** @param {import("./diff.js").Change[]} changes @returns {Child[]} */
function inParts(changes) {
  const rest = changes.slice(PART);
  const more = textButton(`Show more (${rest.length} left)`, () =>
    more.replaceWith(h("div", { class: "further" }, ...inParts(rest))),
  );
  return [...changes.slice(0, PART).map(changeView), rest.length > 0 && more];
}

/** @param {Checkpoint} checkpoint @param {Checkpoint | null} parent */
export function changesView(checkpoint, parent) {
  if (checkpoint.parent_id && !parent) return empty("Nothing to compare with", "The parent is no longer stored.");
  // A channel that either side cannot show was neither added nor removed.
  const unresolved = { ...parent?.unresolved, ...checkpoint.unresolved };
  const changes = [...diff(parent?.values ?? {}, checkpoint.values)].filter(
    ({ path }) => !Object.hasOwn(unresolved, path[0]),
  );
  const notes = unresolvedNotes({ ...checkpoint, unresolved });
  const writes = parent?.pending_writes.filter(({ channel }) => Object.hasOwn(unresolved, channel)) ?? [];
  return h(
    "div",
    { class: "changes" },
    ...inParts(changes),
    !changes.length && !notes.length && empty("No value changed", "The state is the same as before this step."),
    ...notes,
    writes.length > 0 && h("section", {}, h("h3", {}, "Writes since the parent"), writesTree(writes)),
  );
}
