// A reverse proxy in front of the gateway, as a deployment would have, that records batches and can misbehave.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { unpack } from "msgpackr";
import { onTestFinished } from "vitest";
import { url } from "./gateway.mjs";

const PREFIX = "/state/gate";

/** `script` lists what happens to the next requests: a status to answer with, "lose", "cut", "hang" or "slow". */
export async function startFront(...script) {
  const batches = [];
  const server = createServer({ keepAliveTimeout: 2000 }, async (request, response) => {
    const body = await buffer(request);
    batches.push(unpack(body));
    const step = script.shift();
    if (step === "hang") return;
    if (step === "slow") await sleep(1200);
    if (typeof step === "number") return response.writeHead(step, { "content-type": "text/html" }).end("<h1>No</h1>");
    const headers = { "content-type": "application/msgpack" };
    const relayed = await fetch(url + request.url.slice(PREFIX.length), { method: "POST", headers, body });
    const answer = Buffer.from(await relayed.arrayBuffer());
    if (step === "lose") return response.destroy();
    // A proxy need not keep frames whole.
    response.writeHead(relayed.status, headers).write(answer.subarray(0, 2));
    response.write(answer.subarray(2, 7));
    response.end(step === "cut" ? undefined : answer.subarray(7));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}${PREFIX}`, batches };
}
