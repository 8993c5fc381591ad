// Names the step that made a checkpoint, from what LangGraph records.

import { asText } from "../lib/json.js";

/** The node of a task with the path `~__pregel_pull, tools`. A `Send` has a number in place of a name. @param {string} path */
export function nodeName(path) {
  if (path.includes("__pregel_push")) return "Send";
  return /__pregel_pull\W+(.+)$/s.exec(path)?.[1] ?? path;
}

/** `research:1f0…|search:9ab…` becomes `research › search`. @param {string} ns */
export function subgraphName(ns) {
  const names = ns.split("|").map((level) => level.split(":")[0]);
  return names.join(" › ");
}

/**
 * @param {CheckpointHead} checkpoint
 * @param {import("./outline.js").WriteHead[]} writes those of its parent, which are what the step did
 */
export function stepName({ metadata: { source } }, writes) {
  if (source !== "loop") return asText(source ?? "checkpoint");
  const tasks = new Map(writes.map((write) => [write.task_id, nodeName(write.task_path)]));
  const nodes = Map.groupBy([...tasks.values()].filter(Boolean), (name) => name);
  const names = [...nodes].map(([name, { length }]) => (length > 1 ? `${name} ×${length}` : name));
  return names.join(", ") || "step";
}
