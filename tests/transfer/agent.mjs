// The JavaScript twin of agent.py. `node agent.mjs STEPS` takes `[[saver, action], …]` and prints each result.
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import {
  Annotation,
  Command,
  DeltaChannel,
  interrupt,
  MessagesAnnotation,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { CheckgateSaver } from "../../clients/typescript/dist/index.js";

const config = { configurable: { thread_id: "thread" } };
const Review = Annotation.Root({ draft: Annotation(), answer: Annotation() });
const State = Annotation.Root({
  ...MessagesAnnotation.spec,
  ...Review.spec,
  log: () => new DeltaChannel((state, writes) => [...state, ...writes.flat()], { snapshotFrequency: 3 }),
  parts: Annotation({ reducer: (parts, more) => [...parts, ...more], default: () => [] }),
  attachment: Annotation(),
});

function build(checkpointer) {
  const review = new StateGraph(Review)
    .addNode("check", (state) => ({ draft: `${state.draft} (checked)` }))
    .addNode("ask", (state) => ({ answer: interrupt(state.draft) }))
    .addEdge(START, "check")
    .addEdge("check", "ask");
  return new StateGraph(State)
    .addNode("write", (state) => ({
      draft: `Re: ${state.messages.at(-1).content}`,
      attachment: { tags: new Set(["a"]), bytes: new Uint8Array([0, 255]) },
    }))
    .addNode("research", ({ topic }) => ({ parts: [topic], log: [topic] }))
    .addNode("review", review.compile())
    .addNode("send", (state) => ({
      messages: [new AIMessage({ content: `${state.draft}: ${state.answer}`, id: `reply-${state.messages.length}` })],
      log: ["sent"],
    }))
    .addEdge(START, "write")
    .addConditionalEdges("write", () => [new Send("research", { topic: "a" })])
    .addEdge("research", "review")
    .addEdge("review", "send")
    .compile({ checkpointer });
}

const actions = {
  async make(graph) {
    for (const text of ["héllo 🌍", "again"]) {
      await graph.invoke({ messages: [new HumanMessage({ content: text, id: text })], log: [text] }, config);
      await actions.approve(graph);
    }
    const history = await collect(graph.getStateHistory(config));
    const beforeReview = history.find((state) => state.next[0] === "review");
    await graph.invoke(null, await graph.updateState(beforeReview.config, { draft: "forked" }, "research"));
  },
  approve: (graph) => graph.invoke(new Command({ resume: "yes" }), config),
  async states(graph) {
    const history = await collect(graph.getStateHistory(config));
    return history.map(({ values, next, tasks }) => ({ values, next, interrupts: tasks.flatMap((t) => t.interrupts) }));
  },
  async history(graph) {
    const tuples = await collect(graph.checkpointer.list(config));
    return tuples.sort((a, b) => (a.checkpoint.id < b.checkpoint.id ? -1 : 1));
  },
};

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

async function open({ postgres, schema, sqlite, url, namespace }) {
  if (sqlite) return SqliteSaver.fromConnString(sqlite);
  if (url) return new CheckgateSaver({ url, namespace });
  const saver = PostgresSaver.fromConnString(postgres, { schema });
  await saver.setup();
  return saver;
}

const results = [];
for (const [location, action] of JSON.parse(process.argv[2])) {
  const saver = await open(location);
  results.push(await actions[action](build(saver)));
  await saver.end?.();
  saver.db?.close();
}
console.log(JSON.stringify(results, (_, value) => (value instanceof Set ? { set: [...value] } : value)));
