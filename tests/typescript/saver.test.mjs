import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Command, MessagesAnnotation } from "@langchain/langgraph";
import { MemorySaver } from "@langchain/langgraph-checkpoint";
import { describe, expect, test } from "vitest";
import { fresh, InvalidRequestError, ThreadDeletedError, ThreadExistsError } from "./gateway.mjs";
import {
  asking,
  chain,
  collect,
  DeltaLog,
  fanOut,
  history,
  Log,
  logs,
  ordinaryUse,
  putArguments,
  thread,
  twoSteps,
} from "./graphs.mjs";

const storedValues = async (saver, config = thread()) => (await saver.getTuple(config)).checkpoint.channel_values;

describe.for([
  ["sync", "plain", Log],
  ["async", "plain", Log],
  ["exit", "plain", Log],
  ["sync", "delta", DeltaLog],
  ["async", "delta", DeltaLog],
  ["exit", "delta", DeltaLog],
])("with %s durability and a %s channel", ([durability, , State]) => {
  test("interrupts, subgraphs and forks leave the history that MemorySaver has", async () => {
    const expected = await ordinaryUse(new MemorySaver(), durability, State);
    expect(await ordinaryUse(fresh().saver, durability, State)).toEqual(expected);
  });

  test("another saver resumes an interrupt", async () => {
    const { saver, connect } = fresh();
    await asking(saver, State).invoke({ log: ["in"] }, { ...thread(), durability });
    const resumed = await asking(connect(), State).invoke(new Command({ resume: "yes" }), thread());
    expect(resumed.log).toEqual(["in", "first", "yes"]);
  });

  test("parallel tasks are read back in the order in which they were applied", async () => {
    const graph = fanOut(fresh().saver, 30, State);
    const { log } = await graph.invoke({ log: [] }, { ...thread(), durability });
    expect(log).toHaveLength(30);
    expect((await graph.getState(thread())).values.log).toEqual(log);
  });

  test("pruning after each turn changes no state", async () => {
    const { saver } = fresh();
    const graph = twoSteps(saver, State);
    const expected = [];
    for (let turn = 0; turn < 8; turn++) {
      expected.push(turn, "first", "second");
      await graph.invoke({ log: [turn] }, { ...thread(), durability });
      await saver.prune(["t"]);
      expect((await graph.getState(thread())).values.log).toEqual(expected);
    }
    expect((await history(graph)).length).toBeLessThanOrEqual(State === Log ? 1 : 8);
  });
});

test("two forks of one checkpoint keep their own values", async () => {
  const graph = twoSteps(fresh().saver);
  await graph.invoke({}, thread());
  const { config } = await graph.getState(thread());
  const forks = [await graph.updateState(config, { note: "a" }), await graph.updateState(config, { note: "b" })];
  const states = await Promise.all(forks.map((fork) => graph.getState(fork)));
  expect(states.map((state) => state.values.note)).toEqual(["a", "b"]);
});

test("values come back with their types", async () => {
  const { saver } = fresh();
  const values = {
    bytes: new Uint8Array([0, 255]),
    nested: { set: new Set([1]), map: new Map([["k", /x/g]]), missing: undefined },
    text: 'nul \0, half an emoji \ud83d and "lc"',
    nothing: null,
    large: "x".repeat(20_000_000),
  };
  await saver.put(...putArguments(thread(), values));
  expect(await storedValues(saver)).toStrictEqual(values);
});

test("a value that JSON cannot hold is refused, and the state before it stays", async () => {
  const { saver } = fresh();
  const config = await saver.put(...putArguments(thread(), { account: { cents: 1 } }));
  const account = { cents: 2n };
  await expect(saver.put(...putArguments(config, { account }))).rejects.toThrow(InvalidRequestError);
  await expect(saver.putWrites(config, [["account", account]], "task")).rejects.toThrow(/BigInt/);
  expect(await storedValues(saver)).toEqual({ account: { cents: 1 } });
});

test("messages are objects for a graph and readable over REST", async () => {
  const { saver, rest } = fresh();
  const graph = chain(saver, { reply: () => ({ messages: [new AIMessage("Hello")] }) }, MessagesAnnotation);
  await graph.invoke({ messages: [new HumanMessage("Hi")] }, thread());
  expect((await storedValues(saver)).messages[1]).toBeInstanceOf(AIMessage);
  expect((await rest("GET", "threads/t/checkpoints/latest")).values.messages).toMatchObject([
    { type: "human", content: "Hi" },
    { type: "ai", content: "Hello" },
  ]);
});

test("a graph continues from a posted value, which is never revived", async () => {
  const { saver, rest } = fresh();
  const note = { lc: 2, type: "constructor", id: ["Set"], args: [[1]] };
  await rest("POST", "threads/t/checkpoints", { values: { note, log: ["posted"] } });
  await twoSteps(saver).invoke({}, thread());
  await rest("POST", "threads/t/checkpoints", { values: { log: ["replaced"] } });
  expect(await twoSteps(saver).invoke({}, thread())).toStrictEqual({ note, log: ["replaced", "first", "second"] });
});

test("a custom serializer hides values from the gateway, but not metadata", async () => {
  const inner = new MemorySaver().serde;
  const flip = (bytes) => bytes.map((byte) => ~byte);
  const serde = {
    dumpsTyped: (value) => inner.dumpsTyped(value).then(([tag, bytes]) => [`${tag}+flip`, flip(bytes)]),
    loadsTyped: (tag, bytes) => inner.loadsTyped(tag.replace("+flip", ""), flip(bytes)),
  };
  const { saver, rest } = fresh({ serde });
  expect(await ordinaryUse(saver, "async")).toEqual(await ordinaryUse(new MemorySaver(), "async"));
  expect((await rest("GET", "threads/t/checkpoints/latest")).unresolved.log).toBe("encrypted");
  expect(await collect(saver.list(thread(), { filter: { source: "update" } }))).toHaveLength(1);
});

test("a checkpoint whose parent was pruned is stored whole", async () => {
  const { saver } = fresh();
  const [, first, , versions] = putArguments(thread(), { kept: "old", changed: 1 });
  const parent = await saver.put(thread(), first, {}, versions);
  await saver.put(...putArguments(parent, { other: true }));
  await saver.prune(["t"]);
  const [, late] = putArguments(parent, { kept: "old", changed: 2 });
  late.channel_versions.changed = 2;
  expect(await storedValues(saver, await saver.put(parent, late, {}, { changed: 2 }))).toEqual(late.channel_values);
});

test("list pages through a long history and obeys its limit", async () => {
  const { saver } = fresh();
  const puts = Array.from({ length: 250 }, (_, n) => putArguments(thread(), { n }));
  await Promise.all(puts.map((put) => saver.put(...put)));
  const newestFirst = puts.map(([, { id }]) => id).sort((a, b) => (a < b ? 1 : -1));
  for (const limit of [undefined, 0, 1, 100, 130]) {
    const listed = await collect(saver.list(thread(), { limit }));
    expect(listed.map(({ checkpoint }) => checkpoint.id)).toEqual(newestFirst.slice(0, limit));
  }
});

test("a copy resumes apart from its source, and overwrites nothing", async () => {
  const { saver } = fresh();
  const graph = asking(saver);
  await graph.invoke({}, thread());
  await saver.copyThread("t", "copy");
  expect((await graph.invoke(new Command({ resume: "yes" }), thread("copy"))).log).toEqual(["first", "yes"]);
  expect((await graph.getState(thread())).next).toEqual(["ask"]);
  await expect(saver.copyThread("t", "copy")).rejects.toThrow(ThreadExistsError);
});

test("prune keeps as many as it is told, or erases", async () => {
  const { saver } = fresh();
  await twoSteps(saver).invoke({}, thread());
  await saver.prune(["t", "unknown"], { keep: 2 });
  expect(await collect(saver.list(thread()))).toHaveLength(2);
  await saver.prune(["t"], { strategy: "delete" });
  expect(await saver.getTuple(thread())).toBeUndefined();
});

test("a run whose thread is deleted fails, and does not bring it back", async () => {
  const { saver } = fresh();
  const graph = chain(saver, { first: logs("first"), erase: () => saver.deleteThread("t") });
  await expect(graph.invoke({}, { ...thread(), durability: "sync" })).rejects.toThrow(ThreadDeletedError);
  expect(await saver.getTuple(thread())).toBeUndefined();
});

test("threads are found by status, metadata and time", async () => {
  const { saver } = fresh();
  await asking(saver).invoke({}, thread("waiting"));
  await saver.put(...putArguments(thread("ada's"), {}, { user: "ada" }));
  const names = async (search) => (await collect(saver.searchThreads(search))).map((found) => found.thread_id);
  expect(await names()).toEqual(["ada's", "waiting"]);
  expect(await names({ limit: 1 })).toEqual(["ada's"]);
  expect(await names({ status: "interrupted" })).toEqual(["waiting"]);
  expect(await names({ metadata: { user: "ada" } })).toEqual(["ada's"]);
  expect(await names({ changedSince: new Date(-1) })).toHaveLength(2);
  expect(await names({ changedSince: new Date(Date.now() + 60_000) })).toEqual([]);
});

test.for([[undefined], [""], [{}], ["\ud83d"], ["x".repeat(1025)]])(
  "bad thread id %# is a clear error",
  async ([id]) => {
    const run = twoSteps(fresh().saver).invoke({}, { configurable: { thread_id: id } });
    await expect(run).rejects.toThrow(InvalidRequestError);
    await expect(run).rejects.toThrow(/thread.id/);
  },
);

test("bad arguments of prune erase nothing", async () => {
  const { saver } = fresh();
  await twoSteps(saver).invoke({}, thread());
  await expect(saver.prune("t", { strategy: "delete" })).rejects.toThrow(InvalidRequestError);
  await expect(saver.prune(["t", ""], { strategy: "delete" })).rejects.toThrow(InvalidRequestError);
  for (const options of [{ strategy: "all" }, { keep: 0 }, { keep: -1 }, { keep: 1.5 }]) {
    await expect(saver.prune(["t"], options)).rejects.toThrow(InvalidRequestError);
  }
  expect(await collect(saver.list(thread()))).toHaveLength(4);
});
