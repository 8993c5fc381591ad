// `node agent.mjs URL [TOKEN]`: a chat that prints "halfway", waits for a line, and ends at its second interrupt.
import { once } from "node:events";
import { AIMessage } from "@langchain/core/messages";
import { Annotation, Command, interrupt, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";
import { CheckgateSaver } from "checkgate";

const [url, token] = process.argv.slice(2);
const State = Annotation.Root({ ...MessagesAnnotation.spec, draft: Annotation() });
const say = (text) => ({ messages: [new AIMessage(text)] });

async function halfway() {
  console.log("halfway");
  await once(process.stdin, "data");
  process.stdin.destroy();
  return { draft: { "a/b~c": [1, 2, 3], line: "one\u2028two" } };
}

const graph = new StateGraph(State)
  .addNode("greet", () => say("Hello"))
  .addNode("halfway", halfway)
  .addNode("research", ({ topic }) => say(`About ${topic}`))
  .addNode("revise", () => ({ draft: { "a/b~c": [2, 3, 4] } }))
  .addNode("ask", () => say(interrupt("Send it?")))
  .addEdge(START, "greet")
  .addEdge("greet", "halfway")
  .addConditionalEdges("halfway", () => ["price", "stock", "delivery"].map((topic) => new Send("research", { topic })))
  .addEdge("research", "revise")
  .addEdge("revise", "ask")
  .addEdge("ask", "revise")
  .compile({ checkpointer: new CheckgateSaver({ url, token }) });

const config = { configurable: { thread_id: "chat/1" } };
await graph.invoke({ messages: ["Hi"] }, config);
await graph.invoke(new Command({ resume: "Sent" }), config);
console.log(JSON.stringify((await graph.getState(config)).values.messages.map((message) => message.content)));
