// A Checkgate policy: threads that handle payments wait for SQL, and the rest do not.

// biome-ignore lint/suspicious/noShadowRestrictedNames: AssemblyScript has no JSON of its own.
import { JSON } from "assemblyscript-json/assembly";

function decide(request: JSON.Obj, settings: JSON.Obj): JSON.Obj {
  const decision = new JSON.Obj();
  // Fail on a mistyped setting, so that the gateway refuses it.
  if (settings.keys.some((name) => name !== "durable_prefix")) {
    decision.set("error", "the only setting is `durable_prefix`");
    return decision;
  }
  const prefix = settings.has("durable_prefix") ? text(settings, "durable_prefix") : "payment-";
  decision.set("consistency", text(request, "thread_id").startsWith(prefix) ? "write-through" : "write-behind");
  return decision;
}

function text(object: JSON.Obj, name: string): string {
  return assert(object.getString(name), `${name} must be a string`).valueOf();
}

// The gateway resets memory after each call, so nothing is freed.
export function alloc(length: i32): usize {
  return changetype<usize>(new ArrayBuffer(length));
}

export function decide_v1(input: usize, _length: i32): u64 {
  const request = JSON.parse(Uint8Array.wrap(changetype<ArrayBuffer>(input))) as JSON.Obj;
  const answer = String.UTF8.encode(decide(request, assert(request.getObj("settings"))).stringify());
  return (u64(changetype<usize>(answer)) << 32) | u64(answer.byteLength);
}
