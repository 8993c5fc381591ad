/** Turns LangGraph's values and tuples into what the gateway stores, and back. */

import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type CheckpointPendingWrite,
  type CheckpointTuple,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import { invalid } from "./failures.js";
import { QuickSerializer } from "./serializer.js";
import type { Blob, StoredCheckpoint, Write } from "./wire.js";

/** JSON that was posted over REST. Nothing in it may be revived as an object. */
const PLAIN = "plain";
const utf8 = new TextDecoder();
/** For metadata and the checkpoint's body, which filters and exports read whatever the saver's serializer is. */
export const readable = new QuickSerializer();
/** The values that were read as plain. */
const posted = new WeakSet<object>();

export function jsonBlob(value: unknown, tag = "json"): Blob {
  return [tag, Buffer.from(JSON.stringify(value))];
}

/** A channel that has no value gets null. */
export async function dumpChannels(
  channels: string[],
  state: Record<string, unknown>,
  dump: (value: unknown) => Promise<Blob>,
): Promise<Map<string, Blob | null>> {
  const entry = async (channel: string): Promise<[string, Blob | null]> => [
    channel,
    Object.hasOwn(state, channel) ? await dump(state[channel]) : null,
  ];
  return new Map(await Promise.all(channels.map(entry)));
}

/** For a resend of the whole state, which must not turn a posted value into one that the next read revives. */
export async function dumpUnchanged(serde: SerializerProtocol, value: unknown): Promise<Blob> {
  return posted.has(value as object) ? jsonBlob(value, PLAIN) : serde.dumpsTyped(value);
}

export async function load<T = unknown>(serde: SerializerProtocol, [tag, bytes]: Blob): Promise<T> {
  // The copy frees the response that `bytes` points into, and is no Buffer, which would serialize as another type.
  if (tag !== PLAIN) return serde.loadsTyped(tag, serde === readable && tag === "json" ? bytes : new Uint8Array(bytes));
  const value = JSON.parse(utf8.decode(bytes));
  if (value instanceof Object) posted.add(value);
  return value;
}

export function loadWrites(serde: SerializerProtocol, writes: Write[]): Promise<CheckpointPendingWrite[]> {
  return Promise.all(writes.map(async ([task, channel, value]) => [task, channel, await load(serde, value)]));
}

export async function loadTuple(serde: SerializerProtocol, stored: StoredCheckpoint): Promise<CheckpointTuple> {
  const { thread, ns, id, parent, v, ts, versions } = stored;
  if (stored.metadata[0] === "msgpack" || stored.body?.[0] === "msgpack") {
    throw invalid(`Python wrote the thread "${thread}"; a thread keeps one language`);
  }
  const values: Record<string, unknown> = {};
  for (const [channel, value] of Object.entries(stored.values)) values[channel] = await load(serde, value);
  if (stored.sends.length > 0) {
    values[TASKS] = await Promise.all(stored.sends.map((send) => load(serde, send)));
    const known = Object.values(versions);
    versions[TASKS] = known.length > 0 ? maxChannelVersion(...known) : 1;
  }
  const body = stored.body && (await load<object>(readable, stored.body));
  return {
    config: configOf(thread, ns, id),
    checkpoint: { versions_seen: {}, ...body, v, id, ts, channel_values: values, channel_versions: versions },
    metadata: await load(readable, stored.metadata),
    parentConfig: parent === null ? undefined : configOf(thread, ns, parent),
    pendingWrites: await loadWrites(serde, stored.writes),
  };
}

export function configOf(thread: string, ns: string, id: string): RunnableConfig {
  return { configurable: { thread_id: thread, checkpoint_ns: ns, checkpoint_id: id } };
}
