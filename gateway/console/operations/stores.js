// The mode of the gateway and of each store, in words.

import { h } from "../lib/dom.js";
import { bytes, number } from "../lib/format.js";
import { badge, facts } from "../lib/widgets.js";

/** @typedef {[string, import("../lib/widgets.js").Tone]} Verdict */

/** @param {Status} status */
const databaseName = ({ database }) => (database === "sqlite" ? "SQLite" : "PostgreSQL");

/** The state of the whole in a few words. @param {Status} status @param {unknown} error @returns {Verdict} */
export function health(status, error) {
  const database = databaseName(status);
  if (error) return ["No answer", "bad"];
  if (!status.durable_up) return [`${database} is down`, "bad"];
  if (status.mode === "switching") return status.blocked ? ["Blocked", "bad"] : ["Switching", "warn"];
  if (status.mode === "hot") return [`Redis + ${database}`, "good"];
  return status.redis_up === null ? [database, "good"] : [`${database} alone`, "warn"];
}

/** @param {Status} status @returns {[Verdict, string]} */
function redisState({ redis_up, mode }) {
  if (redis_up === null) return [["not configured", "plain"], "Start with --redis for a hot tier."];
  if (!redis_up) return [["down", "bad"], "The gateway goes back to Redis by itself once it is well."];
  if (mode === "hot") return [["up", "good"], "Answers reads and takes writes."];
  return [["standing by", "warn"], "It answers, but is not in use yet."];
}

const MODES = {
  hot: "Redis answers and SQL follows.",
  direct: "SQL answers alone, so every write is durable.",
  switching: "Moving between Redis and SQL alone. Requests wait.",
};

/** @param {string} title @param {Verdict} verdict @param {string} meaning @param {[string, string][]} figures */
function store(title, verdict, meaning, figures) {
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("h2", {}, title, " ", badge(...verdict)),
    h("p", { class: "muted" }, meaning),
    facts(figures),
  );
}

/** @param {Status} status */
export function storeCards(status) {
  const role = status.mode === "hot" ? "Keeps all threads; answers for cold ones." : "Keeps every thread.";
  return [
    store("Gateway", [status.mode, health(status, null)[1]], status.blocked ?? MODES[status.mode], [
      ["Replicas", number(status.replicas)],
      ["Open streams", number(status.streams)],
      ["Cache", bytes(status.cache_bytes)],
    ]),
    store("Redis", ...redisState(status), [
      ["Hits", number(status.hits)],
      ["Misses", number(status.misses)],
      ["Not yet synced", bytes(status.backlog_bytes)],
    ]),
    store(
      databaseName(status),
      status.durable_up ? ["up", "good"] : ["down", "bad"],
      status.durable_up ? role : "Cold threads, searches and write-through are refused.",
      [
        ["Connections", number(status.sql_connections)],
        ["Busy", number(status.sql_connections_busy)],
        ["Dead letters", number(status.dead_letters)],
      ],
    ),
  ];
}
