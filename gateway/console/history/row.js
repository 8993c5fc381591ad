// Draws one row of the history: its slice of the tree, and what the step was.

import { h, svg } from "../lib/dom.js";
import { clip, moment } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { badge } from "../lib/widgets.js";
import { stepName, subgraphName } from "./steps.js";

export const ROW_HEIGHT = 44;
const MIDDLE = ROW_HEIGHT / 2;
const LANE_WIDTH = 16;

/** @param {number} lane */
const x = (lane) => (lane + 0.5) * LANE_WIDTH;

/** @param {number} mask */
const lanesOf = (mask) => [...mask.toString(2)].reverse().flatMap((bit, lane) => (bit === "1" ? [lane] : []));

/** @param {number} lane @param {unknown} nested */
function colour(lane, nested) {
  if (nested) return "nested";
  return lane === 0 ? "trunk" : "branch";
}

/** @param {import("./layout.js").Row} row */
function graph({ entry, lane, passing, arriving, leaving, nested }) {
  /** @param {number} from @param {number} top @param {number} to @param {number} bottom @param {string} kind */
  const line = (from, top, to, bottom, kind) => {
    const bend = (top + bottom) / 2;
    return svg("path", { class: kind, d: `M${x(from)} ${top}C${x(from)} ${bend} ${x(to)} ${bend} ${x(to)} ${bottom}` });
  };
  const own = colour(lane, entry.checkpoint_ns);
  const widest = Math.max(lane, ...lanesOf(passing | arriving));
  return svg(
    "svg",
    { width: (widest + 1) * LANE_WIDTH, height: ROW_HEIGHT, "aria-hidden": "true" },
    leaving !== null && line(lane, MIDDLE, leaving, ROW_HEIGHT, own),
    ...lanesOf(passing).map((at) => line(at, 0, at, ROW_HEIGHT, colour(at, nested & (1 << at)))),
    ...lanesOf(arriving).map((at) => line(at, 0, lane, MIDDLE, colour(at, nested & (1 << at)))),
    svg("circle", { class: `${own} ${entry.durability ?? ""}`, cx: x(lane), cy: MIDDLE, r: 4 }),
  );
}

/** @param {import("./layout.js").Row} row @param {import("./outline.js").Outline} outline @returns {Child[]} */
export function rowContent(row, outline) {
  const { id, parent_id, checkpoint_ns: ns, created_at, metadata, durability } = row.entry;
  const channels = new Set(outline.writesAfter(ns, id).map((write) => write.channel));
  const name = clip(stepName(row.entry, outline.writesAfter(ns, parent_id)), 200);
  const position = metadata.step === undefined ? id.slice(-12) : `step ${clip(asText(metadata.step), 20)}`;
  return [
    graph(row),
    h(
      "div",
      { class: "step" },
      h("bdi", { class: "name" }, name),
      h(
        "span",
        { class: "badges" },
        channels.has("__error__") && badge("error", "bad"),
        channels.has("__interrupt__") && badge("interrupt", "warn"),
        durability === "hot" && badge("hot", "warn"),
        !ns && id === outline.latest && badge("latest"),
      ),
      h("span", { class: "muted" }, ns && h("bdi", { class: "subgraph" }, subgraphName(ns)), ns && " · ", position),
      h("time", { class: "muted" }, moment(created_at)),
    ),
  ];
}
