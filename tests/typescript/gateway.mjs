// The gateway that test_suites.py started, with a new namespace for each caller.
import { randomUUID } from "node:crypto";
import { expect } from "vitest";
import { CheckgateSaver } from "../../clients/typescript/dist/index.js";

export * from "../../clients/typescript/dist/index.js";

export const url = process.env.GATEWAY_UNDER_TEST;

export function fresh(options = {}) {
  const namespace = `js-${randomUUID()}`;
  async function rest(method, path, body) {
    const response = await fetch(`${url}/v1/namespaces/${namespace}/${path}`, { method, body: JSON.stringify(body) });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return text && JSON.parse(text);
  }
  const connect = (more) => new CheckgateSaver({ url, namespace, ...options, ...more });
  return { saver: connect(), connect, rest };
}
