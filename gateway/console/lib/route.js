// The address holds all that says what is on screen, so any view can be linked to: `#/threads?namespace=…&thread=…`.

import { queryString } from "./api.js";

/**
 * @typedef {object} Route
 * @property {string} page
 * @property {string} [namespace]
 * @property {string} [search]
 * @property {string} [status]
 * @property {string} [thread]
 * @property {string} [checkpoint] absent to follow the latest
 * @property {string} [checkpoint_ns]
 * @property {string} [view]
 */

/** @returns {Route} */
export function route() {
  const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), page: page || "threads" };
}

/** @param {Route} target */
export const link = ({ page, ...query }) => `#/${page}${queryString(query)}`;

/** Changes part of the address without adding to the browser's history. @param {Partial<Route>} changes */
export function amend(changes) {
  // `location.replace` would do, but tells listeners only later, and the next key press may come first.
  history.replaceState(null, "", link({ ...route(), ...changes }));
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Calls `listener` now and at each change of address. @param {(route: Route) => void} listener @param {AbortSignal} signal */
export function onRoute(listener, signal) {
  window.addEventListener("hashchange", () => listener(route()), { signal });
  listener(route());
}

/**
 * Keeps a part of the screen that is built anew whenever `key` changes. The old one's signal is aborted first.
 * @param {(route: Route) => unknown} key @param {(route: Route, signal: AbortSignal) => void} build
 * @param {AbortSignal} signal
 */
export function whileSame(key, build, signal) {
  let life = new AbortController();
  /** @type {string | undefined} */
  let shown;
  onRoute((current) => {
    const wanted = JSON.stringify([key(current)]);
    if (wanted === shown) return;
    shown = wanted;
    life.abort();
    life = new AbortController();
    build(current, AbortSignal.any([signal, life.signal]));
  }, signal);
}
