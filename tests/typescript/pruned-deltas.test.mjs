// Pruning must never change what a delta channel holds, nor what can be done with it next.
import { Annotation, Command, interrupt, Overwrite } from "@langchain/langgraph";
import { MemorySaver } from "@langchain/langgraph-checkpoint";
import { expect, test } from "vitest";
import { fresh } from "./gateway.mjs";
import { chain, DeltaLog, thread } from "./graphs.mjs";

const State = Annotation.Root({ ...DeltaLog.spec, neverWritten: DeltaLog.spec.log, mood: Annotation() });
const NODES = {
  talk: ({ mood }) => (mood === "quiet" ? {} : { log: ["talk"] }),
  ask: ({ mood }) => (mood === "asking" ? { log: [interrupt("?")] } : {}),
  end: () => ({ mood: "quiet" }),
};
const ACTIONS = {
  run: (graph, turn, mood, config) => graph.invoke({ log: [turn], mood }, config),
  runWithoutInput: (graph, _, mood, config) => graph.invoke({ mood }, config),
  overwrite: (graph, turn, mood, config) => graph.invoke({ log: new Overwrite([turn]), mood }, config),
  update: (graph, turn) => graph.updateState(thread(), { log: [turn] }, "end"),
  updateAnotherChannel: (graph, _, mood) => graph.updateState(thread(), { mood }, "end"),
  copy: async (graph) => graph.updateState((await graph.getState(thread())).config, null, "__copy__"),
  async resume(graph, turn, _, config) {
    const { tasks } = await graph.getState(thread());
    if (tasks.some((task) => task.interrupts.length > 0)) await graph.invoke(new Command({ resume: turn }), config);
  },
};

function chooser(seed) {
  let state = seed;
  return (options) => {
    state = (state * 48271) % 2147483647;
    return options[state % options.length];
  };
}

test.for([1, 2, 3, 4, 5, 6])("random use with seed %i agrees with a saver that is never pruned", async (seed) => {
  const choose = chooser(seed);
  const { saver } = fresh();
  const graphs = [chain(saver, NODES, State), chain(new MemorySaver(), NODES, State)];
  const steps = [];
  for (let turn = 0; turn < 40; turn++) {
    const action = turn === 0 ? "run" : choose(Object.keys(ACTIONS));
    const mood = choose(["quiet", "talking", "asking"]);
    const durability = choose(["sync", "async", "exit"]);
    const prunes = choose([true, true, false]);
    steps.push([action, mood, durability, prunes].join(" "));
    for (const graph of graphs) await ACTIONS[action](graph, turn, mood, { ...thread(), durability });
    if (prunes) await saver.prune(["t"]);
    const [pruned, whole] = await Promise.all(graphs.map((graph) => graph.getState(thread())));
    expect(pruned.values, steps.join("\n")).toEqual(whole.values);
  }
});
