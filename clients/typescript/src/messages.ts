/** Rebuilds LangChain's messages as its `load` does, for those that hold nothing but data. */

import {
  AIMessage,
  AIMessageChunk,
  BaseMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";

export type JsonObject = Record<string, unknown>;

interface Kind {
  Message: new (fields: never) => BaseMessage;
  /** The constructor's field for each stored key. */
  fields: Map<string, string>;
}

/** `load` converts a key that has no alias to camel case, which leaves these as they are. */
const ONE_WORD_KEYS = ["artifact", "content", "id", "metadata", "name", "status", "type"];
/** Well inside the depth at which `load` gives up. */
const MAX_DEPTH = 32;

const KINDS = new Map<unknown, Kind>(
  [AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage].map((Message) => {
    const fields = new Map(ONE_WORD_KEYS.map((key) => [key, key]));
    const aliases = { ...Message.prototype.lc_aliases, ...BaseMessage.prototype.lc_aliases };
    for (const [field, key] of Object.entries(aliases)) fields.set(key, field);
    return [Message.lc_name(), { Message, fields }];
  }),
);

/** Undefined if the record is not such a message, and so needs `load`. */
export function plainMessage({ lc, type, id, kwargs }: JsonObject): BaseMessage | undefined {
  if (lc !== 1 || type !== "constructor" || !Array.isArray(id) || !isObject(kwargs) || Array.isArray(kwargs)) return;
  const kind = id.length === 3 && id[0] === "langchain_core" && id[1] === "messages" && KINDS.get(id[2]);
  if (!kind || !dropUndefined(kwargs, 0)) return;
  const fields: JsonObject = {};
  for (const key of Object.keys(kwargs)) {
    const field = kind.fields.get(key);
    if (!field) return;
    fields[field] = kwargs[key];
  }
  return new kind.Message(fields as never);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null;
}

export function standsForUndefined({ lc, type }: JsonObject): boolean {
  return lc === 2 && type === "undefined";
}

/** LangGraph passes a message through JSON again, which loses `undefined`. False if there is more to revive. */
function dropUndefined(node: JsonObject, depth: number): boolean {
  if ("lc" in node || "__lc_escaped__" in node || depth > MAX_DEPTH) return false;
  for (const key of Object.keys(node)) {
    const child = node[key];
    if (!isObject(child)) continue;
    if (!standsForUndefined(child)) {
      if (!dropUndefined(child, depth + 1)) return false;
    } else if (Array.isArray(node)) node[key] = null;
    else delete node[key];
  }
  return true;
}
