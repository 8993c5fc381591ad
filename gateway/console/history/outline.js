// A thread's history without its values: read a page at a time, and kept current from the thread's events.

import { find, get } from "../lib/api.js";
import { Watched } from "../lib/watched.js";

const PAGE = 250;
const LARGEST_PAGE = 1000;
/** After this many live events the outline starts again from the newest page, so a tab left open does not grow. */
const MOST_EVENTS = 50_000;

/** @typedef {CheckpointHead & {key: string, durability: Durability | null}} Entry null until the gateway has said */
/** @typedef {Pick<PendingWrite, "task_id" | "task_path" | "channel">} WriteHead */

/** Ids are unique only within a `checkpoint_ns`. @param {string} ns @param {string | null} id */
export const keyOf = (ns, id) => JSON.stringify([ns, id]);

export class Outline extends Watched {
  /** @type {Map<string, Entry>} */
  entries = new Map();
  /** @type {Thread | null} */
  thread = null;
  /** The id of the latest root checkpoint. @type {string | null} */
  latest = null;
  /** The cursor of the next, older page. @type {string | null} */
  older = null;
  loaded = false;

  /** Apart from the entries, because writes can come before their checkpoint. @type {Map<string, Map<string, WriteHead>>} */
  #writes = new Map();
  #events = 0;
  #path;
  #signal;

  /** @param {string} path @param {AbortSignal} signal */
  constructor(path, signal) {
    super();
    this.#path = path;
    this.#signal = signal;
  }

  /** What tasks wrote after this checkpoint. @param {string} ns @param {string | null} id */
  writesAfter(ns, id) {
    return [...(this.#writes.get(keyOf(ns, id))?.values() ?? [])];
  }

  /** Takes an event of the thread's stream. Any that a page already covered is harmless. @param {string} name @param {unknown} data */
  async apply(name, data) {
    if (name === "checkpoint") {
      const event = /** @type {CheckpointHead & {latest: boolean}} */ (data);
      this.#add(event, null);
      if (event.latest && event.checkpoint_ns === "") this.latest = event.id;
    } else if (name === "writes") {
      const event = /** @type {{checkpoint_ns: string, checkpoint_id: string, writes: PendingWrite[]}} */ (data);
      this.#addWrites(keyOf(event.checkpoint_ns, event.checkpoint_id), event.writes);
    }
    if (["snapshot", "pruned", "deleted"].includes(name) || ++this.#events > MOST_EVENTS) await this.#reload();
    this.changed();
  }

  async loadOlder() {
    const { entries, older: cursor } = this;
    if (!cursor) return;
    const page = await this.#page({ cursor, limit: LARGEST_PAGE });
    if (entries !== this.entries) return;
    this.#addPage(page);
    this.older = page.next;
    this.changed();
  }

  /** Reads the summary and finds out which entries are durable by now. True once all of the thread is. */
  async settle() {
    const unsure = [...this.entries.values()].filter((entry) => entry.durability !== "durable");
    this.thread = await this.#summary();
    if (this.thread?.durability === "durable") {
      for (const entry of unsure) entry.durability = "durable";
    } else if (this.thread && unsure.length) {
      const page = await this.#page({ limit: Math.min(LARGEST_PAGE, unsure.length + PAGE) });
      for (const { checkpoint_ns, id, durability } of page.items) {
        const entry = this.entries.get(keyOf(checkpoint_ns, id));
        if (entry) entry.durability = durability;
      }
    }
    this.changed();
    return this.thread?.durability !== "hot";
  }

  async #reload() {
    const [thread, page] = await Promise.all([this.#summary(), this.#page({ limit: PAGE })]);
    this.entries = new Map();
    this.#writes = new Map();
    this.#events = 0;
    this.#addPage(page);
    this.thread = thread;
    this.latest = thread?.latest_id ?? null;
    this.older = page.next;
    this.loaded = true;
  }

  /** @returns {Promise<Thread | null>} */
  #summary() {
    return find(this.#path, {}, this.#signal);
  }

  /** @param {Query} query @returns {Promise<Page<Checkpoint>>} */
  #page(query) {
    return get(`${this.#path}/checkpoints`, { checkpoint_ns: "*", values: false, ...query }, this.#signal);
  }

  /** @param {Page<Checkpoint>} page */
  #addPage(page) {
    for (const item of page.items) this.#addWrites(this.#add(item, item.durability), item.pending_writes);
  }

  /** @param {CheckpointHead} checkpoint @param {Durability | null} durability */
  #add({ id, parent_id, checkpoint_ns, created_at, metadata }, durability) {
    const key = keyOf(checkpoint_ns, id);
    this.entries.set(key, { key, id, parent_id, checkpoint_ns, created_at, metadata, durability });
    return key;
  }

  /** @param {string} key @param {PendingWrite[]} writes */
  #addWrites(key, writes) {
    const known = this.#writes.get(key) ?? new Map();
    for (const { task_id, task_path, channel } of writes) {
      known.set(JSON.stringify([task_id, channel]), { task_id, task_path, channel });
    }
    this.#writes.set(key, known);
  }
}
