// The twins of the graphs in loads.py and clients/python/examples/support_chat.py.

import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Annotation, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";

const PASSAGES = {
  manuals: "Limescale on the base plate trips the boil-dry sensor early. Descale with citric acid and rinse twice.",
  orders: "One steel kettle of 1.7 litres, delivered on Tuesday, paid by card, under warranty for two more years.",
  tickets: "Three customers reported early switch-off from the same batch. A replacement solved it in each case.",
};

const BEFORE_SEARCH = {
  receive: (state) => ({ question: state.messages.at(-1).content }),
  detectLanguage: (state) => ({ language: /^[ -~]*$/.test(state.question) ? "en" : "other" }),
  moderate: (state) => ({ allowed: !state.question.includes("password") }),
  loadCustomer: ({ language }) => ({ customer: { plan: "standard", openOrders: 1, language } }),
  classify: (state) => ({ intent: state.question.includes("refund") ? "refund" : "question" }),
  rewriteQuery: (state) => ({
    query: state.question
      .toLowerCase()
      .match(/\S{6,}/g)
      .join(" "),
  }),
  plan: () => ({ sources: Object.keys(PASSAGES) }),
};

const AFTER_SEARCH = {
  rank: (state) => ({ context: state.findings.slice(-state.sources.length).sort() }),
  writeDraft: ({ intent, context }) => ({
    draft: `Thank you for your ${intent} request. We found this. ${context.join(" ")}`,
  }),
  checkFacts: (state) => ({ grounded: state.context.every((passage) => state.draft.includes(passage)) }),
  approve: (state) => ({ approved: state.allowed && state.grounded }),
  reply: (state) => ({ messages: [new AIMessage(state.approved ? state.draft : "A colleague will write to you.")] }),
  summarize: (state) => ({ summary: `${state.messages.length} messages, the last about a ${state.intent}` }),
  countTurn: (state) => ({ turns: (state.turns ?? 0) + 1 }),
};

const PLAIN_CHANNELS =
  "question language allowed customer intent query sources context draft grounded approved summary turns";
const growingList = () => Annotation({ reducer: (list, more) => list.concat(more), default: () => [] });

function support() {
  const plain = Object.fromEntries(PLAIN_CHANNELS.split(" ").map((name) => [name, Annotation()]));
  const builder = new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, findings: growingList(), ...plain }))
    .addSequence(BEFORE_SEARCH)
    .addSequence(AFTER_SEARCH);
  const searches = Object.keys(PASSAGES).map((source) => `search_${source}`);
  for (const name of searches) {
    builder.addNode(name, ({ source }) => ({ findings: [`${source}: ${PASSAGES[source]}`] })).addEdge(name, "rank");
  }
  const spread = ({ sources, query }) => sources.map((source) => new Send(`search_${source}`, { source, query }));
  return builder.addEdge(START, "receive").addConditionalEdges("plan", spread, searches);
}

function fanOut(answers) {
  return new StateGraph(Annotation.Root({ tasks: Annotation(), results: growingList() }))
    .addNode("work", (task) => ({ results: [answers[task]] }))
    .addConditionalEdges(START, (state) => state.tasks.map((task) => new Send("work", task)), ["work"]);
}

function chat(answers) {
  return new StateGraph(MessagesAnnotation)
    .addNode("step", (state) => ({ messages: [new AIMessage(answers[state.messages.at(-1).content])] }))
    .addEdge(START, "step");
}

const say = (text) => ({ messages: [new HumanMessage(text)] });

export const GRAPHS = {
  support: { build: support, input: say },
  fan_out: { build: fanOut, input: (tasks) => ({ tasks }) },
  chat: { build: chat, input: say },
};
