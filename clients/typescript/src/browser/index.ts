/** Follows a thread from a browser. Nothing here imports Node or LangGraph. */

import { namespaceUrl, pathSegment } from "../address.js";
import { AccessError, CheckgateError, UnavailableError } from "../errors.js";
import { invalid, refusal } from "../failures.js";
import { EVENT_NAMES, StateTracker, type ThreadState } from "./state.js";

export type { PendingWrite, ThreadState, Unresolved } from "./state.js";
export { AccessError, CheckgateError };

export interface FollowOptions<Values> {
  /** The gateway. A path such as `/checkgate` is taken from the page's origin. */
  url: string;
  namespace?: string;
  threadId: string;
  /** The subgraph to follow; the root graph by default. */
  checkpointNs?: string;
  /** A scoped token, or a function that is asked for a new one each time the stream is opened. */
  token?: string | (() => string | Promise<string>);
  /** Gets a new object for each change, in which unchanged values keep their identity. */
  onState?(state: ThreadState<Values>): void;
  onConnection?(connected: boolean): void;
  /** The gateway refused the stream, and following has ended. Thrown, if there is no handler. */
  onError?(error: CheckgateError): void;
}

export interface ThreadFollower<Values> {
  /** Undefined until the first snapshot. */
  readonly state: ThreadState<Values> | undefined;
  close(): void;
}

const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 5000;

/** Keeps a thread's latest state, through restarts of the gateway, until `close` is called. */
export function followThread<Values = Record<string, unknown>>(options: FollowOptions<Values>): ThreadFollower<Values> {
  const { url, namespace = "default", threadId, checkpointNs = "", token } = options;
  if (checkpointNs === "*") throw invalid("each checkpoint_ns has a state of its own; follow one at a time");
  const root = namespaceUrl(url?.startsWith("/") ? new URL(url, location.href).href : url, namespace);
  const stream = new URL(`${root}/threads/${pathSegment("threadId", threadId)}/events`);
  stream.searchParams.set("checkpoint_ns", checkpointNs);
  const tracker = new StateTracker();
  let state: ThreadState<Values> | undefined;
  let source: EventSource | undefined;
  let closed = false;
  let pause = FIRST_PAUSE_MS;

  /** Ends when the connection does. */
  function listen(): Promise<{ opened: boolean }> {
    const events = new EventSource(stream);
    source = events;
    for (const name of EVENT_NAMES) {
      events.addEventListener(name, ({ data, lastEventId }) => {
        stream.searchParams.set("after", lastEventId);
        pause = FIRST_PAUSE_MS;
        const changed = tracker.accept(name, JSON.parse(data)) as ThreadState<Values> | undefined;
        if (!changed) return;
        state = changed;
        options.onState?.(changed);
      });
    }
    return new Promise((resolve) => {
      let opened = false;
      events.onopen = () => {
        opened = true;
        options.onConnection?.(true);
      };
      events.onerror = () => {
        // Left to itself, an EventSource keeps an expired token, and stops for good at a proxy's 502.
        events.close();
        resolve({ opened });
        if (opened) options.onConnection?.(false);
      };
    });
  }

  async function follow(): Promise<void> {
    while (!closed) {
      try {
        if (token) stream.searchParams.set("token", typeof token === "string" ? token : await token());
        if (!closed && !(await listen()).opened) await throwRefusal(stream);
      } catch (error) {
        // Any other error is the network's, or the token's source's, and may pass.
        if (error instanceof CheckgateError && !(error instanceof UnavailableError) && !closed) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random() / 2)));
      pause = Math.min(2 * pause, MAX_PAUSE_MS);
    }
  }

  follow().catch(options.onError);
  return {
    get state() {
      return state;
    },
    close() {
      closed = true;
      source?.close();
    },
  };
}

/** An EventSource does not tell why it failed, so this asks again. */
async function throwRefusal(stream: URL): Promise<void> {
  const response = await fetch(stream);
  if (response.status >= 500 || response.headers.get("content-type")?.startsWith("text/event-stream"))
    await response.body?.cancel();
  else throw refusal(response.status, await response.text());
}
