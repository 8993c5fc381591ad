/** The batch route's MessagePack format, as far as this saver uses it. */

import type { ChannelVersions } from "@langchain/langgraph-checkpoint";
import { Packr } from "msgpackr";
import { failure } from "./failures.js";

/** A serializer's type tag and bytes. */
export type Blob = [tag: string, bytes: Uint8Array];
export type Write = [task: string, channel: string, value: Blob, path: string, index: number];

export interface StoredCheckpoint {
  thread: string;
  ns: string;
  id: string;
  parent: string | null;
  v: number;
  ts: string;
  /** Null in a thread that only REST has written. */
  body: Blob | null;
  metadata: Blob;
  versions: ChannelVersions;
  values: Record<string, Blob>;
  writes: Write[];
  /** For `v` below 4, the parent's sends. */
  sends: Blob[];
}

interface Place {
  thread: string;
  ns: string;
  id: string | undefined;
}

export interface Requests {
  put: Place & {
    parent: string | undefined;
    v: number;
    ts: string;
    body: Blob;
    metadata: Blob;
    versions: Map<string, number | string>;
    values: Map<string, Blob | null>;
    whole: boolean;
    fork: boolean;
  };
  put_writes: Place & { task: string; path: string; writes: [channel: string, value: Blob][] };
  get: Place;
  list: Partial<Place> & { before?: string; filter?: Blob; limit: number; cursor: string | null };
  delta_history: Place & { channels: string[] };
  delete: { thread: string };
  copy: { thread: string; target: string };
  prune: { thread: string; keep: number };
}

export interface Answers {
  put: unknown;
  put_writes: unknown;
  get: StoredCheckpoint | null;
  list: { items: StoredCheckpoint[]; next: string | null };
  delta_history: Record<string, { writes: Write[]; seed: Blob | null }>;
  delete: null;
  copy: null;
  prune: { removed: number };
}

export type Outcome = [
  position: number,
  answer: unknown,
  failure: { code: string; detail: string; retry: boolean } | null,
];

export const MAX_OPERATIONS = 1000;
/** The limit of a request, less the header of its array. */
const MAX_OPERATION_BYTES = 128 * 1024 * 1024 - 3;

const msgpack = new Packr({
  useRecords: false,
  encodeUndefinedAsNil: true,
  variableMapSize: true,
  int64AsType: "number",
});

export function encodeOperation<Name extends keyof Requests>(name: Name, request: Requests[Name]): Buffer {
  const operation = msgpack.pack({ [name]: request });
  // The gateway would hang up during the upload, which looks like an outage.
  if (operation.length > MAX_OPERATION_BYTES) {
    throw failure("too_large", `the call holds ${operation.length} bytes; the limit is 128 MiB`);
  }
  return operation;
}

export function encodeBatch(operations: Buffer[]): Buffer {
  const array16 = Buffer.of(0xdc, operations.length >> 8, operations.length & 0xff);
  return Buffer.concat([array16, ...operations]);
}

const LENGTH_BYTES = 4;

/** Reassembles a response's length-prefixed frames, copying a large one once however many chunks it spans. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed = LENGTH_BYTES;

  /** The outcomes of the frames that this chunk completes. */
  push(chunk: Buffer): Outcome[] {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    if (this.buffered < this.needed) return [];

    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    const outcomes: Outcome[] = [];
    for (;;) {
      this.needed = LENGTH_BYTES + (rest.length < LENGTH_BYTES ? 0 : rest.readUInt32BE(0));
      if (rest.length < this.needed) break;
      outcomes.push(...msgpack.unpack(rest.subarray(LENGTH_BYTES, this.needed)));
      rest = rest.subarray(this.needed);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.buffered = rest.length;
    return outcomes;
  }
}
