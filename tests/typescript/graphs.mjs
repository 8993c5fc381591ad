// Small graphs and checkpoints that several test files use.
import { Annotation, Command, DeltaChannel, interrupt, Send, START, StateGraph } from "@langchain/langgraph";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";

export const Log = Annotation.Root({
  log: Annotation({ reducer: (log, more) => [...log, ...more], default: () => [] }),
  note: Annotation(),
});
export const DeltaLog = Annotation.Root({
  log: () => new DeltaChannel((log, writes) => [...log, ...writes.flat()], { snapshotFrequency: 5 }),
});

export const thread = (name = "t") => ({ configurable: { thread_id: name } });
export const logs = (word) => () => ({ log: [word] });

export function chain(checkpointer, nodes, State = Log) {
  return new StateGraph(State).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]).compile({ checkpointer });
}

export const twoSteps = (saver, State) => chain(saver, { first: logs("first"), second: logs("second") }, State);
export const asking = (saver, State) =>
  chain(saver, { first: logs("first"), ask: () => ({ log: [interrupt("may I?")] }) }, State);

export function fanOut(checkpointer, width, State = Log) {
  return new StateGraph(State)
    .addNode("work", ({ part }) => ({ log: [part] }))
    .addConditionalEdges(START, () => Array.from({ length: width }, (_, part) => new Send("work", { part })))
    .compile({ checkpointer });
}

/** The arguments of a `put` in which every channel is new. */
export function putArguments(config, values, metadata = {}) {
  const versions = Object.fromEntries(Object.keys(values).map((channel) => [channel, 1]));
  return [config, { ...emptyCheckpoint(), channel_values: values, channel_versions: versions }, metadata, versions];
}

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** What a run leaves behind, without the ids and times that differ from run to run. */
export async function history(graph, config = thread()) {
  const states = await collect(graph.getStateHistory(config));
  return states.map(({ values, next, metadata }) => [values, next, metadata.source, metadata.step]);
}

/** Turns, a subgraph that interrupts, and every way to branch on purpose. */
export async function ordinaryUse(saver, durability, State = Log) {
  const graph = chain(saver, { before: logs("before"), inner: asking(undefined, State), after: logs("after") }, State);
  async function run(input, config) {
    await graph.invoke(input, { ...config, durability });
    return (await saver.getTuple(thread())).config;
  }
  const waiting = await run({ log: ["one"] }, thread());
  const done = await run(new Command({ resume: "yes" }), thread());
  await run({ log: ["two"] }, thread());
  await run(new Command({ resume: "yes" }), thread());
  await run({ log: ["instead of two"] }, done);
  await run(new Command({ resume: "no" }), waiting);
  await run(null, waiting);
  await run(null, await graph.updateState(done, { log: ["edited"] }, "before"));
  await graph.updateState(done, null, "__copy__");
  return history(graph);
}
