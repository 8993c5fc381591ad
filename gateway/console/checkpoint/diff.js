// The differences between two JSON values.

import { isObject } from "../lib/json.js";

/** @typedef {(string | number)[]} Path */
/** @typedef {{path: Path, before: unknown, after: unknown}} Change the side that lacks the value is undefined */

/** @param {JsonObject} object @param {string} key */
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

/** @param {unknown} item */
const hasId = (item) => isObject(item) && typeof item.id === "string";

/** An item with an id, such as a message, stays the same item when it is edited. @param {unknown} item */
const identity = (item) => (hasId(item) ? `id ${/** @type {JsonObject} */ (item).id}` : JSON.stringify(item));

/**
 * Pairs of positions, rising in both lists, at which they hold the same item. One pass, so that long lists stay quick.
 * @param {string[]} before @param {string[]} after @returns {Generator<[number, number]>}
 */
function* matches(before, after) {
  const positions = Map.groupBy([...before.keys()].reverse(), (index) => before[index]);
  let passed = -1;
  for (const [index, item] of after.entries()) {
    const candidates = positions.get(item) ?? [];
    let found = candidates.pop();
    while (found !== undefined && found <= passed) found = candidates.pop();
    if (found === undefined) continue;
    passed = found;
    yield [found, index];
  }
}

/** @param {unknown[]} before @param {unknown[]} after @param {Path} path @returns {Generator<Change>} */
function* diffLists(before, after, path) {
  let [old, fresh] = [0, 0];
  const anchors = [...matches(before.map(identity), after.map(identity)), [before.length, after.length]];
  for (const [oldAnchor, freshAnchor] of anchors) {
    // Between two matches, as many items on each side are most likely edits.
    const edited = oldAnchor - old === freshAnchor - fresh && !before.slice(old, oldAnchor).some(hasId);
    while (edited && old < oldAnchor) yield* diff(before[old++], after[fresh], [...path, fresh++]);
    for (; old < oldAnchor; old++) yield { path: [...path, old], before: before[old], after: undefined };
    for (; fresh < freshAnchor; fresh++) yield { path: [...path, fresh], before: undefined, after: after[fresh] };
    yield* diff(before[old++], after[fresh], [...path, fresh++]);
  }
}

/** @param {unknown} before @param {unknown} after @param {Path} [path] @returns {Generator<Change>} */
export function* diff(before, after, path = []) {
  if (isObject(before) && isObject(after)) {
    for (const key of new Set([...Object.keys(after), ...Object.keys(before)])) {
      yield* diff(own(before, key), own(after, key), [...path, key]);
    }
  } else if (Array.isArray(before) && Array.isArray(after)) {
    yield* diffLists(before, after, path);
  } else if (JSON.stringify(before) !== JSON.stringify(after)) {
    yield { path, before, after };
  }
}
