// What tasks wrote, and the channels that the gateway cannot show.

import { nodeName } from "../history/steps.js";
import { h } from "../lib/dom.js";
import { isObject } from "../lib/json.js";
import { longText } from "../lib/widgets.js";
import { jsonTree } from "./json-tree.js";

const REASONS = new Map([
  ["delta", "is a delta channel, which only its reducer can rebuild. Changes shows each step's writes to it."],
  ["encrypted", "is encrypted."],
  ["opaque", "was stored by a serializer that the gateway does not read."],
]);

/** @param {string} channel @param {string} reason */
function unresolvedNote(channel, reason) {
  return h("p", { class: "note" }, h("code", {}, channel), " ", REASONS.get(reason) ?? reason);
}

/** @param {Checkpoint} checkpoint */
export function unresolvedNotes({ unresolved }) {
  return Object.entries(unresolved).map(([channel, reason]) => unresolvedNote(channel, reason));
}

/** LangGraph wraps what a node asks in `{value, id}`, and may list several. @param {unknown} written */
function questions(written) {
  return [written].flat().map((item) => (isObject(item) && "value" in item ? item.value : item));
}

/**
 * The interrupts and errors that followed a checkpoint.
 * @param {Checkpoint} checkpoint @param {boolean} waiting whether the thread still waits here
 */
export function stops({ pending_writes }, waiting) {
  const special = ["__interrupt__", "__error__"];
  const finished = new Set(pending_writes.filter(({ channel }) => !channel.startsWith("__")).map((w) => w.task_id));
  return pending_writes
    .filter(({ channel }) => special.includes(channel))
    .map(({ task_id, task_path, channel, value, unresolved }) => {
      const failed = channel === "__error__";
      const asked = waiting && !finished.has(task_id) ? "Waiting for an answer" : "Interrupted here";
      const node = nodeName(task_path);
      const shown = unresolved
        ? [unresolvedNote(channel, unresolved)]
        : (failed ? [value] : questions(value)).map((item) =>
            typeof item === "string" ? h("p", {}, longText(item)) : jsonTree(item),
          );
      const title = h("h3", {}, failed ? "Failed here" : asked, node && h("code", {}, node));
      return h("section", { class: `stop ${failed ? "bad" : "warn"}` }, title, ...shown);
    });
}

/** Writes as a tree: by task, then by channel. @param {PendingWrite[]} writes */
export function writesTree(writes) {
  const tasks = [...Map.groupBy(writes, (write) => write.task_id)].map(([task, written]) => {
    const channels = [...Map.groupBy(written, (write) => write.channel)].map(([channel, all]) => {
      const values = all.map(({ value, unresolved }) => (unresolved ? `(${unresolved})` : value));
      return [channel, values.length === 1 ? values[0] : values];
    });
    return [`${nodeName(written[0].task_path) || "task"} ${task}`, Object.fromEntries(channels)];
  });
  return jsonTree(Object.fromEntries(tasks));
}
