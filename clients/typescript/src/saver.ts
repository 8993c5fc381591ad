import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointTuple,
  type DeltaChannelHistory,
  getCheckpointId,
  type PendingWrite,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { Batcher } from "./batcher.js";
import { configOf, dumpChannels, dumpUnchanged, jsonBlob, load, loadTuple, loadWrites, readable } from "./codec.js";
import { Connection, type ConnectionOptions } from "./connection.js";
import { CheckgateError } from "./errors.js";
import { invalid } from "./failures.js";
import { isDeliberateFork, noteRead } from "./forks.js";
import { paged } from "./paged.js";
import { searchThreads, type ThreadSearch, type ThreadSummary } from "./threads.js";
import type { Blob, Requests } from "./wire.js";

export interface CheckgateSaverOptions extends ConnectionOptions {
  /** Serializes channel values and writes. LangGraph's JSON format by default. */
  serde?: SerializerProtocol;
}

export interface PruneOptions {
  /** `keep_latest` by default. */
  strategy?: "keep_latest" | "delete";
  /** How many checkpoints of each `checkpoint_ns` `keep_latest` keeps. 1 by default. */
  keep?: number;
}

/** A LangGraph checkpointer on a Checkgate gateway. It needs no setup and no closing. */
export class CheckgateSaver extends BaseCheckpointSaver {
  private readonly connection: Connection;
  private readonly batcher: Batcher;

  constructor(options: CheckgateSaverOptions) {
    super(options.serde ?? readable);
    this.connection = new Connection(options);
    this.batcher = new Batcher(this.connection);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (config.configurable?.thread_id == null) return undefined;
    const stored = await this.batcher.call("get", placeOf(config));
    if (!stored) return undefined;
    const tuple = await loadTuple(this.serde, stored);
    noteRead(config, tuple);
    return tuple;
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const query = {
      thread: thread_id == null ? undefined : threadId(thread_id),
      ns: checkpoint_ns,
      id: checkpoint_id || undefined,
      before: options.before?.configurable?.checkpoint_id,
      filter: options.filter && jsonBlob(options.filter),
    };
    const stored = paged(options.limit, (limit, cursor) => this.batcher.call("list", { ...query, limit, cursor }));
    for await (const checkpoint of stored) yield loadTuple(this.serde, checkpoint);
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { thread, ns, id: parent } = placeOf(config);
    const { id, v, ts, channel_values: state, channel_versions: versions, ...body } = checkpoint;
    const values = await dumpChannels(Object.keys(newVersions), state, (value) => this.serde.dumpsTyped(value));
    const put: Requests["put"] = {
      thread,
      ns,
      id,
      parent,
      v,
      ts,
      body: jsonBlob(body),
      metadata: await readable.dumpsTyped(metadata),
      versions: new Map(Object.entries(versions)),
      values,
      whole: false,
      fork: isDeliberateFork(config, metadata),
    };
    try {
      await this.batcher.call("put", put);
    } catch (error) {
      if (!(error instanceof CheckgateError && error.code === "whole_state_needed")) throw error;
      const unchanged = Object.keys(versions).filter((channel) => !values.has(channel));
      const others = await dumpChannels(unchanged, state, (value) => dumpUnchanged(this.serde, value));
      await this.batcher.call("put", { ...put, values: new Map([...values, ...others]), whole: true });
    }
    return configOf(thread, ns, id);
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    const place = placeOf(config);
    if (!place.id) throw invalid("putWrites needs configurable.checkpoint_id");
    const dumped = await Promise.all(
      writes.map(async ([channel, value]): Promise<[string, Blob]> => [channel, await this.serde.dumpsTyped(value)]),
    );
    await this.batcher.call("put_writes", { ...place, task: taskId, path: taskPath, writes: dumped });
  }

  override async getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    const { config, channels } = options;
    if (channels.length === 0) return {};
    const stored = await this.batcher.call("delta_history", { ...placeOf(config), channels });
    const histories: Record<string, DeltaChannelHistory> = {};
    for (const [channel, { writes, seed }] of Object.entries(stored)) {
      histories[channel] = {
        writes: await loadWrites(this.serde, writes),
        ...(seed && { seed: await load(this.serde, seed) }),
      };
    }
    return histories;
  }

  /** The random fraction keeps two forks from giving one version to different values. */
  override getNextVersion(current: number | undefined): number {
    return Math.floor(super.getNextVersion(current)) + Math.random();
  }

  async deleteThread(thread: string): Promise<void> {
    await this.batcher.call("delete", { thread: threadId(thread) });
  }

  /** Copies a thread's whole history to `target`, which must have no checkpoints. */
  async copyThread(source: string, target: string): Promise<void> {
    await this.batcher.call("copy", { thread: threadId(source), target: threadId(target) });
  }

  /** Removes old checkpoints, but none that a delta channel is rebuilt from. */
  async prune(threadIds: readonly string[], { strategy = "keep_latest", keep = 1 }: PruneOptions = {}): Promise<void> {
    if (!Array.isArray(threadIds)) throw invalid("prune takes an array of thread ids");
    if (strategy !== "keep_latest" && strategy !== "delete") {
      throw invalid(`the strategy is "keep_latest" or "delete", not "${strategy}"`);
    }
    await Promise.all(
      threadIds
        .map(threadId)
        .map((thread) =>
          strategy === "delete" ? this.deleteThread(thread) : this.batcher.call("prune", { thread, keep }),
        ),
    );
  }

  /** The namespace's threads, last changed first. */
  searchThreads(search: ThreadSearch = {}): AsyncGenerator<ThreadSummary> {
    return searchThreads(this.connection, search);
  }
}

function placeOf(config: RunnableConfig): Requests["get"] {
  const { thread_id, checkpoint_ns } = config.configurable ?? {};
  return { thread: threadId(thread_id), ns: checkpoint_ns ?? "", id: getCheckpointId(config) || undefined };
}

function threadId(given: unknown): string {
  const id = String(given);
  // Either would make two ids one thread: "[object Object]", or a lone surrogate encoded as U+FFFD.
  if (given == null || id === "" || id === "[object Object]" || !id.isWellFormed()) {
    throw invalid(
      'thread_id must be a number or well-formed text, not empty, as in { configurable: { thread_id: "chat-1" } }',
    );
  }
  return id;
}
