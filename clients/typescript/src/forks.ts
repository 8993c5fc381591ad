/**
 * Tells a run that branches from an older checkpoint on purpose from one that lost a race.
 *
 * LangGraph does not say which it is, but leaves traces. A run copies the `checkpoint_id` that it was started with into
 * `config.metadata`, and then reads the latest to see whether that checkpoint is an older one. `updateState` hands
 * back the very `metadata.parents` object of the tuple that it read.
 */

import type { RunnableConfig } from "@langchain/core/runnables";
import { type CheckpointMetadata, type CheckpointTuple, getCheckpointId } from "@langchain/langgraph-checkpoint";

const parentsReadById = new WeakSet<object>();
/** The `config.metadata` of runs that named the latest checkpoint, and so only meant to continue it. */
const runsThatNamedTheLatest = new WeakSet<object>();

export function noteRead(config: RunnableConfig, { checkpoint, metadata }: CheckpointTuple): void {
  if (getCheckpointId(config)) {
    if (metadata?.parents instanceof Object) parentsReadById.add(metadata.parents);
  } else if (config.metadata?.checkpoint_id === checkpoint.id) {
    runsThatNamedTheLatest.add(config.metadata);
  }
}

export function isDeliberateFork(config: RunnableConfig, metadata: CheckpointMetadata): boolean {
  const run = config.metadata;
  if (run?.checkpoint_id === getCheckpointId(config)) return !runsThatNamedTheLatest.has(run);
  return parentsReadById.has(metadata.parents);
}
