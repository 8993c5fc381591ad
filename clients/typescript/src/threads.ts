import type { Connection } from "./connection.js";
import { paged } from "./paged.js";

export interface ThreadSearch {
  status?: ThreadSummary["status"];
  /** What the metadata of the thread's latest checkpoint must contain. */
  metadata?: Record<string, unknown>;
  changedSince?: Date;
  /** All matches if left out. */
  limit?: number;
}

export interface ThreadSummary {
  thread_id: string;
  status: "idle" | "interrupted";
  latest_id: string | null;
  metadata: Record<string, unknown>;
  checkpoints: number;
  bytes: number;
  created_at: string;
  updated_at: string;
  durability: "hot" | "durable";
  dead_letter: boolean;
}

export function searchThreads(connection: Connection, search: ThreadSearch): AsyncGenerator<ThreadSummary> {
  return paged(search.limit, (limit, cursor) => {
    const query = new URLSearchParams({ limit: String(limit) });
    if (search.status) query.set("status", search.status);
    if (search.metadata) query.set("metadata", JSON.stringify(search.metadata));
    if (search.changedSince) query.set("changed_since", String(Math.max(0, search.changedSince.getTime())));
    if (cursor) query.set("cursor", cursor);
    return connection.retrying(() => connection.getJson(`/threads?${query}`));
  });
}
