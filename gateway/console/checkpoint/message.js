// One chat message: LangChain's, with a `type`, or a plain one with a `role`.

import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { asText, isObject } from "../lib/json.js";
import { badge, longText } from "../lib/widgets.js";
import { jsonTree } from "./json-tree.js";

/** @type {[RegExp, string][]} */
const SPEAKERS = [
  [/^(human|user)/i, "Human"],
  [/^(ai|assistant|model)(MessageChunk)?$/i, "AI"],
  [/^(tool|function)/i, "Tool"],
  [/^(system|developer)/i, "System"],
];

/** @param {JsonObject} message */
function speaker({ role, type }) {
  const known = SPEAKERS.find(([pattern]) => pattern.test(asText(role ?? type ?? "")));
  return known?.[1] ?? (typeof role === "string" ? role : null);
}

/** @param {unknown} value @returns {value is JsonObject} */
export function isMessage(value) {
  return isObject(value) && ("content" in value || "tool_calls" in value) && speaker(value) !== null;
}

/** A part that is not text, such as an image, is shown as data and never loaded. @param {unknown} part */
function contentPart(part) {
  const text = isObject(part) ? part.text : part;
  if (typeof text === "string") return text && h("p", {}, longText(text));
  const kind = isObject(part) && typeof part.type === "string" ? clip(part.type, 80) : "data";
  return h("details", { class: "part" }, h("summary", {}, kind), jsonTree(part));
}

/** @param {unknown} call */
function toolCall(call) {
  if (!isObject(call)) return contentPart(call);
  const { name, args, arguments: text } = isObject(call.function) ? call.function : call;
  const title = h("div", {}, h("span", { class: "muted" }, "Calls "), h("code", {}, asText(name ?? "a tool")));
  return h("div", { class: "call" }, title, typeof text === "string" ? longText(text) : jsonTree(args ?? {}));
}

/** @param {unknown} message anything else in a list of messages is shown as JSON */
export function messageView(message) {
  if (!isMessage(message)) return h("article", { class: "message" }, h("bdi", {}, "Data"), jsonTree(message));
  const who = String(speaker(message));
  const calls = [message.tool_calls ?? [], message.invalid_tool_calls ?? []].flat();
  const name = typeof message.name === "string" && h("code", {}, message.name);
  const failure = message.status === "error" && badge("error", "bad");
  const bubble = h(
    "div",
    { class: "bubble" },
    (name || failure) && h("header", {}, name, " ", failure),
    ...[message.content ?? []].flat().map(contentPart),
    ...calls.map(toolCall),
  );
  return h("article", { class: "message", "data-speaker": who }, h("bdi", {}, who), bubble);
}
