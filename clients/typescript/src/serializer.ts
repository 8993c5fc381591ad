import { DeltaSnapshot, JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { invalid } from "./failures.js";
import { isObject, type JsonObject, plainMessage, standsForUndefined } from "./messages.js";
import type { Blob } from "./wire.js";

const utf8 = new TextDecoder();
/** What LangGraph writes in place of a whole value when `JSON.stringify` throws. */
const PLACEHOLDER = Buffer.from('"[unable to serialize, circular reference is too complex to analyze]"');

/**
 * LangGraph's format, with the same bytes and the same revived values.
 *
 * LangGraph's reader makes several promises for each node of a value, and promises are dear under the async context
 * that a graph runs in. This one revives the usual records itself, and hands it only the others.
 */
export class QuickSerializer extends JsonPlusSerializer {
  override async dumpsTyped(value: unknown): Promise<Blob> {
    if (value instanceof Uint8Array) return ["bytes", value];
    const bytes = this._dumps(value);
    if (typeof value !== "string" && PLACEHOLDER.equals(bytes)) {
      throw invalid("a value cannot be written as JSON: it holds a BigInt, or a getter or toJSON that throws");
    }
    return ["json", bytes];
  }

  override async loadsTyped(type: string, data: Uint8Array | string): Promise<unknown> {
    if (type !== "json") return super.loadsTyped(type, data);
    const root = { value: JSON.parse(typeof data === "string" ? data : utf8.decode(data)) };
    const unusual: Place[] = [];
    revive(root, "value", unusual);
    for (const [parent, key] of unusual) parent[key] = await this._loads(JSON.stringify(parent[key]));
    return root.value;
  }
}

type Place = [parent: JsonObject, key: string];

/** Revives `parent[key]` in place, and notes the records that it leaves as they are. */
function revive(parent: JsonObject, key: string, unusual: Place[]): void {
  const node = parent[key];
  if (!isObject(node)) return;
  if (!("lc" in node)) {
    for (const child of Object.keys(node)) revive(node, child, unusual);
  } else if (standsForUndefined(node)) {
    parent[key] = undefined;
  } else if (node.lc === 2 && node.type === "delta_snapshot" && "value" in node) {
    parent[key] = new DeltaSnapshot(node.value);
    revive(parent[key] as JsonObject, "value", unusual);
  } else {
    const message = plainMessage(node);
    if (message) parent[key] = message;
    else unusual.push([parent, key]);
  }
}
