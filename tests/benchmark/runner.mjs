// node runner.mjs PEER URL: plays each load that it reads, one JSON line each, and answers with the seconds taken.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { MemorySaver } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import pg from "pg";
import { CheckgateSaver } from "../../clients/typescript/dist/index.js";
import { GRAPHS } from "./loads.mjs";

const [peer, url] = process.argv.slice(2);

async function connect() {
  if (peer === "Checkgate") return new CheckgateSaver({ url });
  if (peer === "In memory") return undefined;
  const saver = new PostgresSaver(new pg.Pool({ connectionString: url, idleTimeoutMillis: 0, allowExitOnIdle: true }));
  await saver.setup();
  return saver;
}

const connected = await connect();
const asJson = (value) => JSON.parse(JSON.stringify(value));

for await (const line of createInterface({ input: process.stdin })) {
  const load = JSON.parse(line);
  const { build, input } = GRAPHS[load.graph];
  const graph = build(load.answers).compile({ checkpointer: connected ?? new MemorySaver() });

  const started = performance.now();
  const endings = await Promise.all(
    load.conversations.map(async (turns) => {
      const config = { configurable: { thread_id: randomUUID() } };
      let result;
      for (const said of turns) result = await graph.invoke(input(said), config);
      return { config, result };
    }),
  );
  const seconds = (performance.now() - started) / 1000;

  for (const { config, result } of load.checked ? endings : []) {
    assert.equal(result[load.channel].length, load.items);
    assert.deepEqual(asJson((await graph.getState(config)).values), asJson(result));
  }
  console.log(seconds);
}
