import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { namespaceUrl } from "./address.js";
import { CheckgateError, UnavailableError } from "./errors.js";
import { failure, invalid, refusal } from "./failures.js";

export interface ConnectionOptions {
  /** The gateway, such as `http://127.0.0.1:7411`. */
  url: string;
  /** The tenant or application; `default` if left out. */
  namespace?: string;
  /** The gateway's secret or a scoped token. */
  token?: string;
  /** How long a call is retried after it first finds the gateway or a store away. 30,000 by default. */
  retryMs?: number;
  /** How long a connection may stay silent before the attempt counts as failed. 20,000 by default. */
  timeoutMs?: number;
}

export const MAX_REQUESTS = 64;
const MAX_RETRY_PAUSE_MS = 1000;
/** What a restart or a failover looks like, unlike a bad certificate or a port that does not speak HTTP. */
const PASSING_FAULTS = new Set([
  "EAI_AGAIN",
  "ECONNABORTED",
  "ECONNREFUSED",
  "ECONNRESET",
  "EHOSTDOWN",
  "EHOSTUNREACH",
  "ENETDOWN",
  "ENETUNREACH",
  "ENOTFOUND",
  "EPIPE",
  "ETIMEDOUT",
]);

/** HTTP to one namespace. Idle sockets stay open, but do not keep the process alive. */
export class Connection {
  readonly #headers: http.OutgoingHttpHeaders;
  private readonly root: string;
  private readonly client: typeof http | typeof https;
  private readonly agent: http.Agent;
  private readonly retryMs: number;
  private readonly timeoutMs: number;
  /** Spreads the retries of many processes, while those of one still fall together and share a batch. */
  private readonly jitter = 0.5 + Math.random() / 2;

  constructor({ url, namespace = "default", token, retryMs = 30_000, timeoutMs = 20_000 }: ConnectionOptions) {
    this.root = namespaceUrl(url, namespace);
    // A token read from a file ends in a line break.
    const bearer = token?.trim();
    if (bearer && !/^[ -~]+$/.test(bearer)) throw invalid("the token must be one line of printable ASCII");
    if (!(timeoutMs > 0 && Number.isFinite(timeoutMs))) throw invalid("timeoutMs must be a number above 0");
    if (!(retryMs >= 0)) throw invalid("retryMs must be 0 or more");
    this.client = this.root.startsWith("https:") ? https : http;
    this.agent = new this.client.Agent({ keepAlive: true, maxSockets: MAX_REQUESTS, timeout: timeoutMs });
    this.#headers = bearer ? { authorization: `Bearer ${bearer}` } : {};
    this.retryMs = retryMs;
    this.timeoutMs = timeoutMs;
  }

  /** Repeats `attempt` while it fails with an `UnavailableError`. */
  async retrying<T>(attempt: () => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    // The first repeat is immediate: most often the server had just closed an idle connection.
    for (let pause = 0; ; pause = Math.min(2 * pause + 25, MAX_RETRY_PAUSE_MS)) {
      try {
        return await attempt();
      } catch (error) {
        deadline ??= performance.now() + this.retryMs;
        if (!(error instanceof UnavailableError) || performance.now() >= deadline) throw error;
      }
      await sleep(pause * this.jitter);
    }
  }

  async getJson<T>(path: string): Promise<T> {
    const chunks: Buffer[] = [];
    await this.exchange(path, "application/json", undefined, (chunk) => chunks.push(chunk));
    return JSON.parse(Buffer.concat(chunks).toString());
  }

  /** Posts `body`, or gets if there is none, and hands over the answer as it arrives. Both are of the media `type`. */
  exchange(path: string, type: string, body: Buffer | undefined, receive: (chunk: Buffer) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const request = this.client.request(this.root + path, {
        agent: this.agent,
        method: body ? "POST" : "GET",
        headers: { ...this.#headers, "content-type": type },
      });
      const fail = (error: NodeJS.ErrnoException): void => {
        reject(error instanceof CheckgateError ? error : this.unreachable(error));
        request.destroy();
      };
      request.on("error", fail);
      // The agent's timeout is not enough: it gives way to a server's shorter keep-alive time on a reused socket.
      request.setTimeout(this.timeoutMs, () =>
        fail(Object.assign(new Error("no answer in time"), { code: "ETIMEDOUT" })),
      );
      request.on("response", (response) => {
        response.on("error", fail);
        if (response.statusCode !== 200 || !response.headers["content-type"]?.startsWith(type)) {
          readRefusal(response, fail);
          return;
        }
        response.on("end", resolve);
        response.on("data", (chunk: Buffer) => {
          try {
            receive(chunk);
          } catch (cause) {
            fail(failure("unexpected_response", "the gateway's answer does not decode", false, { cause }));
          }
        });
      });
      request.end(body);
    });
  }

  private unreachable(cause: NodeJS.ErrnoException): CheckgateError {
    const detail = `cannot reach ${this.root}: ${cause.message || cause.code}`;
    return failure("unavailable", detail, PASSING_FAULTS.has(cause.code ?? ""), { cause });
  }
}

const MAX_REFUSAL_CHARACTERS = 64 * 1024;

function readRefusal(response: http.IncomingMessage, fail: (error: CheckgateError) => void): void {
  let body = "";
  const finish = (): void => fail(refusal(response.statusCode ?? 0, body));
  response.setEncoding("utf8").on("end", finish);
  response.on("data", (text: string) => {
    body += text;
    if (body.length > MAX_REFUSAL_CHARACTERS) finish();
  });
}
