import { Annotation, Command } from "@langchain/langgraph";
import { MemorySaver } from "@langchain/langgraph-checkpoint";
import { expect, test } from "vitest";
import { fresh, GuardConflictError, GuardViolationError, PolicyRejectedError } from "./gateway.mjs";
import { asking, chain, DeltaLog, Log, ordinaryUse, thread, twoSteps } from "./graphs.mjs";

const JOBS = { 1: "queued", 2: "queued" };
const Queue = Annotation.Root({ jobs: Annotation(), reported: Annotation() });

function queue(saver, jobs) {
  const report = (state) => ({ reported: Object.keys(state.jobs).length });
  return chain(saver, { load: () => ({ jobs: JOBS }), work: () => ({ jobs }), report }, Queue);
}

async function guarded(rules) {
  const namespace = fresh();
  await namespace.rest("PUT", "guard", rules);
  return namespace;
}

test.for(["sync", "async"])("an emptied channel stops a %s run at its last good state", async (durability) => {
  const { saver, rest } = await guarded({ required: ["jobs"] });
  const run = queue(saver, {}).invoke({}, { ...thread("nightly"), durability });
  await expect(run).rejects.toThrow(GuardViolationError);
  await expect(run).rejects.toThrow(/nightly.*empties.*jobs/);
  expect((await rest("GET", "threads/nightly/checkpoints/latest")).values).toEqual({ jobs: JOBS });

  const lastGood = (await saver.getTuple(thread("nightly"))).config;
  const fixed = queue(saver, { 1: "done" });
  expect((await fixed.getState(lastGood)).values).toEqual({ jobs: JOBS });
  const clean = await fixed.updateState(lastGood, null, "__copy__");
  expect(await fixed.invoke(null, clean)).toEqual({ jobs: { 1: "done" }, reported: 1 });
});

test.for([[undefined], [null], [[]], [""], [new Map()], [new Set()]])("empty value %# is refused", async ([empty]) => {
  const { saver } = await guarded({ required: ["jobs"] });
  const graph = chain(saver, { load: () => ({ jobs: JOBS }), work: () => ({ jobs: empty }) }, Queue);
  await expect(graph.invoke({}, thread())).rejects.toThrow(GuardViolationError);
});

test("a breach of the schema names the channel and the cause", async () => {
  const jobs = { type: "object", additionalProperties: { enum: ["queued", "done"] } };
  const { saver } = await guarded({ schema: { properties: { jobs } } });
  await expect(queue(saver, { 1: "lost" }).invoke({}, thread("nightly"))).rejects.toThrow(/nightly.*jobs.*queued/);
});

test("a policy's refusal has its own error", async () => {
  const { saver, rest } = fresh();
  await rest("PUT", "policy/settings", { reject: "closed for the night" });
  const run = twoSteps(saver).invoke({}, thread());
  await expect(run).rejects.toThrow(PolicyRejectedError);
  await expect(run).rejects.toThrow("closed for the night");
});

/** Savers that hold their puts until all of them have read the thread. */
function racers(savers) {
  const releases = [];
  const ready = Promise.all(savers.map(() => new Promise((resolve) => releases.push(resolve))));
  return savers.map((saver, position) => {
    const put = saver.put.bind(saver);
    saver.put = async (...given) => {
      releases[position]();
      await ready;
      return put(...given);
    };
    return saver;
  });
}

const newInput = (name) => ({ log: [name] });
const resume = (name) => new Command({ resume: name });

test.for([
  ["a new thread", undefined, newInput, false],
  ["new input", twoSteps, newInput, false],
  ["new input at the latest id", twoSteps, newInput, true],
  ["a resume", asking, resume, false],
  ["a resume at the latest id", asking, resume, true],
])("of two workers that race on %s, exactly one wins", async ([, earlier, inputOf, byId]) => {
  const { saver, connect } = await guarded({ linear: true });
  const build = earlier ?? twoSteps;
  if (earlier) await build(saver).invoke({}, thread());
  const config = byId ? (await saver.getTuple(thread())).config : thread();
  const runs = racers([connect(), connect()]).map((racer, n) => build(racer).invoke(inputOf(`worker ${n}`), config));
  const [won, lost] = (await Promise.allSettled(runs)).sort((a, b) => a.status.localeCompare(b.status));
  expect(lost.reason).toBeInstanceOf(GuardConflictError);
  expect((await build(saver).getState(thread())).values).toEqual(won.value);
});

test.for(["sync", "async", "exit"])("ordinary %s runs, forks and subgraphs pass untouched", async (durability) => {
  for (const State of [Log, DeltaLog]) {
    const { saver } = await guarded({
      required: ["log"],
      linear: true,
      schema: { properties: { log: { type: "array" } } },
    });
    expect(await ordinaryUse(saver, durability, State)).toEqual(
      await ordinaryUse(new MemorySaver(), durability, State),
    );
  }
});
