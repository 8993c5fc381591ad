// Arranges checkpoints as a tree, newest first, with each line of descent in a lane.

import { asText, isObject } from "../lib/json.js";
import { keyOf } from "./outline.js";

/** Lanes past this many are drawn on top of the last. */
const LANES = 8;

/** @typedef {import("./outline.js").Entry} Entry */

/**
 * Sets of lanes are bit masks.
 * @typedef {object} Row
 * @property {Entry} entry
 * @property {number} lane where its dot is
 * @property {number} passing lanes that run past it
 * @property {number} arriving lanes that come down from its children
 * @property {number | null} leaving the lane that goes down to its parent
 * @property {number} nested the lanes, of all these, that carry a subgraph
 */

/** The checkpoint of the enclosing graph from which a subgraph was called. @param {Entry} entry */
function callerKey({ checkpoint_ns, metadata: { parents } }) {
  if (!checkpoint_ns || !isObject(parents)) return null;
  const enclosing = Object.keys(parents).filter((ns) => ns.length < checkpoint_ns.length);
  const nearest = enclosing.sort((a, b) => b.length - a.length)[0];
  return nearest === undefined ? null : keyOf(nearest, asText(parents[nearest]));
}

/** @param {Entry} entry */
const parentKey = (entry) => (entry.parent_id ? keyOf(entry.checkpoint_ns, entry.parent_id) : callerKey(entry));

/** Oldest first, with each subgraph's run in one piece straight after its caller. @param {Map<string, Entry>} entries */
function byCall(entries) {
  const byId = [...entries.values()].sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id));
  const called = Map.groupBy(byId, (entry) => entries.get(callerKey(entry) ?? ""));
  /** @param {Entry} entry @returns {Entry[]} */
  const withCalls = (entry) => {
    const runs = Map.groupBy(called.get(entry) ?? [], (inner) => inner.checkpoint_ns);
    return [entry, ...[...runs.values()].flat().flatMap(withCalls)];
  };
  return (called.get(undefined) ?? []).flatMap(withCalls);
}

/** Ids follow their writers' clocks, so a child can sort before its parent. @param {Map<string, Entry>} entries */
function parentsFirst(entries) {
  /** @type {Set<Entry>} */
  const ordered = new Set();
  for (const entry of byCall(entries)) {
    for (const ancestor of lineage(entry, entries, ordered).reverse()) ordered.add(ancestor);
  }
  return [...ordered];
}

/**
 * An entry and its ancestors, up to one that is in `known`.
 * @param {Entry | undefined} start @param {Map<string, Entry>} entries @param {Set<Entry>} known
 */
function lineage(start, entries, known) {
  /** @type {Set<Entry>} */
  const line = new Set();
  for (let entry = start; entry && !known.has(entry) && !line.has(entry); entry = entries.get(parentKey(entry) ?? "")) {
    line.add(entry);
  }
  return [...line];
}

/**
 * @param {Map<string, Entry>} entries @param {string | null} latest the root checkpoint whose line gets the first lane
 * @param {boolean} more whether a parent that is missing may be on an older page
 * @returns {Row[]}
 */
export function layOut(entries, latest, more) {
  const trunk = new Set(lineage(entries.get(keyOf("", latest)), entries, new Set()));
  /** The parent that each lane leads down to. @type {({key: string, nested: boolean} | null)[]} */
  const lanes = [null];
  const drawn = (/** @type {number} */ lane) => Math.min(lane, LANES - 1);
  /** @param {(lane: {key: string, nested: boolean}) => boolean} test */
  const mask = (test) => lanes.reduce((bits, lane, at) => (lane && test(lane) ? bits | (1 << drawn(at)) : bits), 0);
  const laneTo = (/** @type {string} */ key) => lanes.findIndex((lane) => lane?.key === key);

  /** @param {Entry} entry */
  function laneOf(entry) {
    if (trunk.has(entry)) return 0;
    const awaited = laneTo(entry.key);
    if (awaited >= 0) return awaited;
    const free = lanes.indexOf(null, trunk.size ? 1 : 0);
    return free >= 0 ? free : lanes.push(null) - 1;
  }

  return parentsFirst(entries)
    .reverse()
    .map((entry) => {
      const lane = laneOf(entry);
      const arriving = mask(({ key }) => key === entry.key);
      const passing = mask(({ key }) => key !== entry.key);
      const nested = mask((line) => line.nested);
      for (let at = laneTo(entry.key); at >= 0; at = laneTo(entry.key)) lanes[at] = null;

      const parent = parentKey(entry);
      let leaving = null;
      if (parent && (more || entries.has(parent))) {
        // Joining a lane that already leads there keeps fifty parallel subgraphs in two lanes.
        const joined = laneTo(parent);
        leaving = joined >= 0 && joined < lane ? joined : lane;
        lanes[leaving] ??= { key: parent, nested: entry.checkpoint_ns !== "" };
      }
      return { entry, lane: drawn(lane), passing, arriving, nested, leaving: leaving === null ? null : drawn(leaving) };
    });
}
