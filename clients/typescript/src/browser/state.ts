/** Folds a thread's events into its latest checkpoint. */

import { applyPatch, type PatchStep } from "./patch.js";

/** Why only a LangGraph client can rebuild a value. */
export type Unresolved = "delta" | "encrypted" | "opaque";

export interface PendingWrite {
  task_id: string;
  task_path: string;
  channel: string;
  value?: unknown;
  unresolved?: Unresolved;
}

/** The latest checkpoint, as `GET …/checkpoints/latest` gives it. */
export interface ThreadState<Values = Record<string, unknown>> {
  /** Null while the thread has no checkpoint. */
  id: string | null;
  parent_id: string | null;
  created_at: string | null;
  values: Partial<Values>;
  unresolved: Record<string, Unresolved>;
  metadata: Record<string, unknown>;
  /** What the next step's tasks have written so far. An interrupt is a write to `__interrupt__`. */
  pending_writes: PendingWrite[];
}

type Checkpoint = Omit<ThreadState, "pending_writes">;
type CheckpointEvent = Omit<Checkpoint, "values"> & { latest: boolean; base_id: string | null; patch: PatchStep[] };

export const EVENT_NAMES = ["snapshot", "checkpoint", "writes", "deleted"] as const;

const EMPTY: Checkpoint = { id: null, parent_id: null, created_at: null, values: {}, unresolved: {}, metadata: {} };
/** A task has one write to each of these, the last it made, and they sort before its others. */
const SPECIAL_CHANNELS = ["__resume__", "__interrupt__", "__scheduled__", "__error__"];
/** Writes can run many steps ahead of their checkpoint, which may never come. */
const MAX_CHECKPOINTS_WITH_WRITES = 10_000;

export class StateTracker {
  private latest = EMPTY;
  /** What the next patch applies to. After a checkpoint on a side branch, that is not the latest. */
  private base = EMPTY.values;
  private readonly writes = new Map<string | null, PendingWrite[]>();

  /** The new state, or undefined if the event leaves it as it is. */
  accept(name: (typeof EVENT_NAMES)[number], data: unknown): ThreadState | undefined {
    switch (name) {
      case "snapshot":
        return this.restart(data as ThreadState);
      case "deleted":
        return this.restart({ ...EMPTY, pending_writes: [] });
      case "checkpoint":
        return this.advance(data as CheckpointEvent);
      case "writes":
        return this.record(data as { checkpoint_id: string; writes: PendingWrite[] });
    }
  }

  private restart(snapshot: ThreadState): ThreadState {
    this.latest = snapshot;
    this.base = snapshot.values;
    this.writes.clear();
    this.writes.set(snapshot.id, snapshot.pending_writes);
    return this.state();
  }

  private advance(event: CheckpointEvent): ThreadState | undefined {
    this.base = applyPatch(event.base_id === null ? {} : this.base, event.patch);
    if (!event.latest) return undefined;
    if (event.id !== this.latest.id) this.writes.delete(this.latest.id);
    this.latest = { ...event, values: this.base };
    return this.state();
  }

  private record({
    checkpoint_id,
    writes,
  }: {
    checkpoint_id: string;
    writes: PendingWrite[];
  }): ThreadState | undefined {
    let known = this.writes.get(checkpoint_id) ?? [];
    for (const write of writes) {
      if (!SPECIAL_CHANNELS.includes(write.channel)) continue;
      known = known.filter((old) => old.task_id !== write.task_id || old.channel !== write.channel);
    }
    this.writes.set(checkpoint_id, [...known, ...writes].sort(inStoredOrder));
    for (const id of this.writes.keys()) {
      if (this.writes.size <= MAX_CHECKPOINTS_WITH_WRITES) break;
      if (id !== this.latest.id) this.writes.delete(id);
    }
    return checkpoint_id === this.latest.id ? this.state() : undefined;
  }

  private state(): ThreadState {
    const { id, parent_id, created_at, values, unresolved, metadata } = this.latest;
    return { id, parent_id, created_at, values, unresolved, metadata, pending_writes: this.writes.get(id) ?? [] };
  }
}

function inStoredOrder(a: PendingWrite, b: PendingWrite): number {
  const compare = (left: string, right: string): number => Number(left > right) - Number(left < right);
  const rank = ({ channel }: PendingWrite): number =>
    SPECIAL_CHANNELS.includes(channel) ? SPECIAL_CHANNELS.indexOf(channel) : SPECIAL_CHANNELS.length;
  return compare(a.task_path, b.task_path) || compare(a.task_id, b.task_id) || rank(a) - rank(b);
}
