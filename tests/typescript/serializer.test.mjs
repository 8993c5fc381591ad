// The saver's default serializer against LangGraph's own, on random values.
import { deepStrictEqual } from "node:assert";
import { promiseHooks } from "node:v8";
import { Document } from "@langchain/core/documents";
import {
  AIMessage,
  AIMessageChunk,
  ChatMessage,
  HumanMessage,
  RemoveMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { Send } from "@langchain/langgraph";
import { DeltaSnapshot, JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { expect, test } from "vitest";
import { fresh } from "./gateway.mjs";

const ours = fresh().saver.serde;
const official = new JsonPlusSerializer();

const KEYS = [
  "a",
  "id",
  "type",
  "value",
  "kwargs",
  "snake_case",
  "camelCase",
  "constructor",
  "0",
  "lc",
  "__lc_escaped__",
];
const LEAVES = [undefined, null, true, 0, 1, 2, -1.5, Number.NaN, "", "undefined", "constructor", '"lc"', "é\0\ud83d"];
/** Data that looks like a record, or is one that cannot be revived. */
const LOOKALIKES = [
  { lc: 2, type: "undefined" },
  { lc: 2, type: "delta_snapshot" },
  { lc: 2, type: "constructor", id: ["Function"], args: ["return 1"] },
  { lc: 1, type: "secret", id: ["HOME"] },
  { lc: 1, type: "constructor", id: ["langchain_core", "messages", "HumanMessage"] },
  { lc: 1, type: "constructor", id: ["langchain_core", "messages", "HumanMessage"], kwargs: ["text"] },
  { lc: 1, type: "constructor", id: ["elsewhere", "messages", "HumanMessage"], kwargs: { content: "" } },
  { lc: 1, type: "constructor", id: ["langchain_core", "messages", "Nothing"], kwargs: {} },
];

function randomValue(seed) {
  let state = seed;
  const below = (bound) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  const pick = (choices) => choices[below(choices.length)];
  const several = (make) => Array.from({ length: below(4) }, make);
  const some = (fields) => Object.fromEntries(Object.entries(fields).filter(() => below(3) === 0));
  const object = (depth) => Object.fromEntries(several(() => [pick(KEYS), value(depth - 1)]));

  function message(depth) {
    const fields = {
      content: pick(["text", [{ type: "text", text: "block", extra: value(depth - 2) }]]),
      ...some({ id: pick(["m1", undefined]), name: pick(["ada", undefined]) }),
      ...some({ additional_kwargs: object(depth - 1), response_metadata: pick([{ output_version: "v1" }, object(0)]) }),
      ...(below(8) === 0 && object(1)),
    };
    const calls = some({
      tool_calls: [{ id: "c1", name: "find", args: object(depth - 1), type: "tool_call" }],
      usage_metadata: pick([undefined, { input_tokens: 1, output_tokens: 2, total_tokens: 3 }]),
    });
    const result = some({ status: "error", artifact: value(depth - 1), metadata: object(0) });
    return pick([
      () => new HumanMessage(fields),
      () => new HumanMessage({ contentBlocks: [{ type: "text", text: "block" }] }),
      () => new SystemMessage(fields),
      () => new AIMessage({ ...fields, ...calls }),
      () => new AIMessageChunk({ ...fields, ...calls }),
      () => new AIMessageChunk({ content: "", tool_call_chunks: [{ id: "c1", name: "find", args: '{"a', index: 0 }] }),
      () => new ToolMessage({ ...fields, ...result, tool_call_id: "c1" }),
      () => new ToolMessage("text", "c1"),
      () => new ChatMessage({ ...fields, role: "critic" }),
      () => new RemoveMessage({ id: "m1" }),
    ])();
  }

  function value(depth) {
    if (depth <= 0) return pick(LEAVES);
    const inner = () => value(depth - 1);
    const usual = [() => pick(LEAVES), () => several(inner), () => object(depth), () => message(depth)];
    const rare = [
      () => new Set(several(inner)),
      () => new Map(several(() => [inner(), inner()])),
      () => new DeltaSnapshot(inner()),
      () => new Send("node", inner()),
      () => new Document({ pageContent: "text", metadata: object(depth) }),
      () => pick([/x/g, new Error("failed"), new Uint8Array([0, 255]), new Date(0)]),
      () => pick(LOOKALIKES),
      () => Array.from({ length: 25 + below(30) }).reduce((nested) => [nested], inner()),
    ];
    return pick(below(5) > 0 ? usual : rare)();
  }

  return [message(3), value(4)].slice(below(2));
}

/** Writing the value again shows the order of its keys, which decides how small the next checkpoint is. */
async function outcome(serde, blob) {
  try {
    const value = await serde.loadsTyped(...blob);
    return { value, rewritten: Buffer.from((await official.dumpsTyped(value))[1]).toString() };
  } catch {
    return "refused";
  }
}

test("it writes the same bytes and revives the same values", async () => {
  let refused = 0;
  for (let seed = 1; seed <= 2000; seed++) {
    const value = randomValue(Math.imul(seed, 2_654_435_761));
    const blob = await official.dumpsTyped(value);
    const [tag, bytes] = await ours.dumpsTyped(value);
    expect([tag, Buffer.compare(bytes, blob[1])], `seed ${seed}`).toEqual([blob[0], 0]);
    const expected = await outcome(official, blob);
    deepStrictEqual(await outcome(ours, blob), expected, `seed ${seed}`);
    refused += expected === "refused";
  }
  expect(refused).toBeGreaterThan(0);
  expect(refused).toBeLessThan(200);
});

test("it reads an ordinary conversation without a promise for each message", async () => {
  const turn = () => [
    new SystemMessage("Be brief"),
    new HumanMessage({ content: [{ type: "text", text: "Hi" }], id: "m1" }),
    new AIMessage({ content: "", tool_calls: [{ id: "c1", name: "find", args: {} }], usage_metadata: undefined }),
    new ToolMessage("Found", "c1"),
    new AIMessageChunk("Hel").concat(new AIMessageChunk("lo")),
  ];
  const blob = await ours.dumpsTyped(new DeltaSnapshot(Array.from({ length: 20 }, turn).flat()));
  let promises = 0;
  const stop = promiseHooks.onInit(() => promises++);
  const { value } = await ours.loadsTyped(...blob);
  stop();
  expect(value).toHaveLength(100);
  expect(promises).toBeLessThan(20);
});

test("a key named __proto__ stays data", async () => {
  const value = JSON.parse('{"__proto__": {"admin": true}}');
  value.note = undefined;
  deepStrictEqual(await ours.loadsTyped(...(await ours.dumpsTyped(value))), value);
});
