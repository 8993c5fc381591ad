// Compiled beside the types that openapi-typescript generated.
import createClient from "openapi-fetch";
import type { paths } from "./generated.js";

const CHECKPOINTS = "/v1/namespaces/{namespace}/threads/{thread}/checkpoints";

export async function main(baseUrl: string, namespace: string): Promise<void> {
  const client = createClient<paths>({ baseUrl });
  const path = { namespace, thread: "t" };

  for (const step of [1, 2]) {
    const { data, error } = await client.POST(CHECKPOINTS, { params: { path }, body: { values: { step } } });
    if (error) throw new Error(error.detail);
    data.durability satisfies "hot" | "durable";
  }
  // @ts-expect-error: the types know that a checkpoint needs values.
  const refused = await client.POST(CHECKPOINTS, { params: { path }, body: {} });
  if (refused.error?.code !== "invalid_request") throw new Error("a checkpoint without values was saved");

  const latest = await client.GET(`${CHECKPOINTS}/latest`, { params: { path } });
  const page = await client.GET(CHECKPOINTS, { params: { path, query: { limit: 10 } } });
  console.log(`${latest.data?.values.step} ${JSON.stringify(page.data?.items.map((item) => item.values.step))}`);
}
