import { setImmediate } from "node:timers";
import { type Connection, MAX_REQUESTS } from "./connection.js";
import { failure } from "./failures.js";
import {
  type Answers,
  encodeBatch,
  encodeOperation,
  FrameReader,
  MAX_OPERATIONS,
  type Outcome,
  type Requests,
} from "./wire.js";

/** A larger operation travels alone, so that it neither delays nor fails the small ones. */
const BATCH_BYTES = 1024 * 1024;

interface Call {
  operation: Buffer;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

/** Sends the calls made in one turn of the event loop as one request, and settles each as its outcome arrives. */
export class Batcher {
  private waiting: Call[] = [];
  private requests = 0;

  constructor(private readonly connection: Connection) {}

  call<Name extends keyof Requests>(name: Name, request: Requests[Name]): Promise<Answers[Name]> {
    const operation = encodeOperation(name, request);
    return this.connection.retrying(
      () =>
        new Promise((resolve, reject) => {
          if (this.waiting.push({ operation, resolve, reject }) === 1) setImmediate(() => this.flush());
        }),
    );
  }

  private flush(): void {
    while (this.waiting.length > 0 && this.requests < MAX_REQUESTS) void this.send(this.takeBatch());
  }

  private takeBatch(): Call[] {
    let bytes = 0;
    const end = this.waiting.findIndex(({ operation }, position) => {
      bytes += operation.length;
      return position === MAX_OPERATIONS || (position > 0 && bytes > BATCH_BYTES);
    });
    return this.waiting.splice(0, end < 0 ? this.waiting.length : end);
  }

  private async send(calls: Call[]): Promise<void> {
    const unanswered = new Map(calls.entries());
    const frames = new FrameReader();
    const settle = ([position, answer, failed]: Outcome): void => {
      const call = unanswered.get(position);
      unanswered.delete(position);
      if (!failed) call?.resolve(answer);
      else call?.reject(failure(failed.code, failed.detail, failed.retry));
    };

    this.requests += 1;
    try {
      const body = encodeBatch(calls.map((call) => call.operation));
      await this.connection.exchange("/batch", "application/msgpack", body, (chunk) => {
        frames.push(chunk).forEach(settle);
      });
      if (unanswered.size > 0) throw failure("unavailable", "the gateway's answer ended early", true);
    } catch (error) {
      for (const call of unanswered.values()) call.reject(error);
    }
    this.requests -= 1;
    this.flush();
  }
}
