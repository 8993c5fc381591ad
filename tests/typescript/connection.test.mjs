import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startFront } from "./front.mjs";
import { fresh, InvalidRequestError, UnavailableError } from "./gateway.mjs";
import { collect, putArguments, thread, twoSteps } from "./graphs.mjs";

const sizes = (front) => front.batches.map((batch) => batch.length);

test("calls made together share requests of at most 1,000", async () => {
  const front = await startFront();
  const { saver } = fresh({ url: front.url });
  await Promise.all(Array.from({ length: 1200 }, (_, n) => saver.put(...putArguments(thread(`t${n % 50}`), { n }))));
  expect(sizes(front).sort((a, b) => a - b)).toEqual([200, 1000]);
});

test("concurrent runs share requests, and each gets its own state", async () => {
  const front = await startFront();
  const graph = twoSteps(fresh({ url: front.url }).saver);
  const users = Array.from({ length: 50 }, (_, n) => `user ${n}`);
  await Promise.all(users.map((user) => graph.invoke({ log: [user] }, thread(user))));
  expect(front.batches.length).toBeLessThan(front.batches.flat().length / 3);
  const states = await Promise.all(users.map((user) => graph.getState(thread(user))));
  expect(states.map((state) => state.values.log)).toEqual(users.map((user) => [user, "first", "second"]));
});

test("a large call travels alone", async () => {
  const front = await startFront();
  const { saver } = fresh({ url: front.url });
  const texts = ["a", "b", "x".repeat(2_000_000)];
  await Promise.all(texts.map((text, n) => saver.put(...putArguments(thread(`t${n}`), { text }))));
  expect(sizes(front).sort()).toEqual([1, 2]);
});

test.for([
  ["a long id", (saver) => saver.getTuple(thread("x".repeat(2000)))],
  ["a field of the wrong type", (saver) => saver.getTuple({ configurable: { thread_id: "t", checkpoint_ns: 7 } })],
])("a call with %s fails no other in its batch", async ([, badCall]) => {
  const front = await startFront();
  const { saver } = fresh({ url: front.url });
  const [bad, good] = await Promise.allSettled([badCall(saver), saver.getTuple(thread())]);
  expect([bad.reason, good.status]).toEqual([expect.any(InvalidRequestError), "fulfilled"]);
  expect(sizes(front)).toEqual([2]);
});

test("a call past the size limit is refused without being sent", async () => {
  const front = await startFront();
  const put = fresh({ url: front.url }).saver.put(...putArguments(thread(), { bytes: new Uint8Array(2 ** 27) }));
  await expect(put).rejects.toMatchObject({ name: "InvalidRequestError", code: "too_large" });
  expect(sizes(front)).toEqual([]);
});

test("a stalled request holds up no later one", async () => {
  const front = await startFront("hang");
  const { saver } = fresh({ url: front.url, retryMs: 0 });
  const stalled = saver.getTuple(thread()).catch(() => "failed");
  await expect.poll(() => front.batches.length).toBe(1);
  expect(await Promise.race([stalled, saver.put(...putArguments(thread(), {})).then(() => "saved")])).toBe("saved");
});

test.for([408, 429, 502, 503, 504, "lose", "cut", "hang"])("a put is stored once after %s", async (fault) => {
  const front = await startFront(fault, fault);
  const { saver, connect } = fresh();
  await connect({ url: front.url, timeoutMs: 500 }).put(...putArguments(thread(), { n: 1 }));
  expect(front.batches.length).toBeGreaterThanOrEqual(3);
  expect(await collect(saver.list(thread()))).toHaveLength(1);
});

test("a proxy's short keep-alive time does not shorten the timeout", async () => {
  const front = await startFront(undefined, "slow");
  const { saver } = fresh({ url: front.url, retryMs: 0 });
  await saver.put(...putArguments(thread(), { n: 1 }));
  await sleep(50);
  expect((await saver.getTuple(thread())).checkpoint.channel_values).toEqual({ n: 1 });
});

test("an outage that outlasts the retries is an error, never an empty thread", async () => {
  const front = await startFront(...Array(100).fill(503));
  await expect(fresh({ url: front.url, retryMs: 200 }).saver.getTuple(thread())).rejects.toThrow(UnavailableError);
});

test.for([200, 404])("a page with status %i is not taken for an answer, nor retried", async (status) => {
  const front = await startFront(status);
  await expect(fresh({ url: front.url }).saver.getTuple(thread())).rejects.toThrow(
    /check the URL.*unexpected_response/,
  );
  expect(front.batches).toHaveLength(1);
});

test.for([
  [{ url: undefined }, /url/],
  [{ url: "127.0.0.1:7411" }, /url/],
  [{ url: "http://" }, /url/],
  [{ url: "http://ada:password@127.0.0.1:7411" }, /token/],
  [{ token: "two\nlines" }, /token/],
  [{ namespace: ".." }, /namespace/],
  [{ timeoutMs: 0 }, /timeoutMs/],
  [{ retryMs: Number.NaN }, /retryMs/],
])("the options %o are refused at once", ([options, message]) => {
  expect(() => fresh(options)).toThrow(InvalidRequestError);
  expect(() => fresh(options)).toThrow(message);
});
