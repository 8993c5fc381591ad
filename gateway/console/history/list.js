// The history as a list box. Only the rows in view exist, and older pages load as the end comes near.

import { fill, h, keyed } from "../lib/dom.js";
import { refresher } from "../lib/refresh.js";
import { amend, onRoute, route } from "../lib/route.js";
import { notice } from "../lib/widgets.js";
import { layOut } from "./layout.js";
import { keyOf } from "./outline.js";
import { ROW_HEIGHT, rowContent } from "./row.js";

const SPARE_ROWS = 8;
const LAYOUT_MS = 100;
/** How far back the list reads by itself to find a checkpoint that a link names. */
const MOST_SOUGHT = 20_000;

/** @typedef {import("./layout.js").Row} Row */

/** @param {import("./outline.js").Outline} outline @param {AbortSignal} signal */
export function historyList(outline, signal) {
  /** @type {Row[]} */
  let rows = [];
  let selected = -1;
  /** The selection changed, and has yet to be scrolled to. */
  let seeking = true;

  const problem = notice();
  const canvas = h("div", { class: "rows" });
  const list = h(
    "div",
    { role: "listbox", tabindex: 0, "aria-label": "Checkpoints", onscroll: draw, onkeydown },
    canvas,
  );
  const subgraphs = h("input", { type: "checkbox", checked: true, onchange: () => arrange() });
  const options = keyed(
    (/** @type {Row} */ row) => row.entry.key,
    ({ entry }) => h("div", { role: "option", title: entry.id, onclick: () => choose(entry) }),
  );
  const loadOlder = refresher(
    async () => {
      if (needsOlder()) await outline.loadOlder();
    },
    { gap: LAYOUT_MS, signal, report: problem.report },
  );

  /** Choosing the latest follows it from then on. @param {CheckpointHead} entry */
  function choose({ id, checkpoint_ns }) {
    const latest = !checkpoint_ns && id === outline.latest;
    amend({ checkpoint: latest ? undefined : id, checkpoint_ns: checkpoint_ns || undefined });
  }

  function selectedKey() {
    const { checkpoint, checkpoint_ns = "" } = route();
    return keyOf(checkpoint_ns, checkpoint ?? outline.latest);
  }

  function needsOlder() {
    if (!outline.older || !list.clientHeight) return false;
    if (seeking && !outline.entries.has(selectedKey()) && outline.entries.size < MOST_SOUGHT) return true;
    return list.scrollTop + 2 * list.clientHeight > rows.length * ROW_HEIGHT;
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const page = Math.floor(list.clientHeight / ROW_HEIGHT);
    const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity };
    const move = new Map(Object.entries(moves)).get(event.key);
    if (move === undefined || !rows.length) return;
    event.preventDefault();
    choose(rows[Math.max(0, Math.min(rows.length - 1, selected + move))].entry);
  }

  function draw() {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const shown = rows.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const elements = options(shown);
    for (const [offset, option] of elements.entries()) {
      const index = first + offset;
      option.id = `checkpoint-${index}`;
      option.style.top = `${index * ROW_HEIGHT}px`;
      option.style.height = `${ROW_HEIGHT}px`;
      option.ariaSelected = String(index === selected);
      option.ariaPosInSet = String(index + 1);
      option.ariaSetSize = String(outline.older ? -1 : rows.length);
      fill(option, ...rowContent(rows[index], outline));
    }
    fill(canvas, ...elements);
    list.setAttribute("aria-activedescendant", elements[selected - first]?.id ?? "");
    if (needsOlder()) loadOlder();
  }

  function select() {
    const key = selectedKey();
    selected = rows.findIndex((row) => row.entry.key === key);
    if (seeking && selected >= 0) {
      seeking = false;
      const top = selected * ROW_HEIGHT;
      list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    }
    draw();
  }

  const arrange = refresher(
    async () => {
      const topmost = Math.floor(list.scrollTop / ROW_HEIGHT);
      const anchor = list.scrollTop > 0 && rows[topmost]?.entry.key;
      const { entries, latest, older } = outline;
      const wanted = subgraphs.checked ? entries : new Map([...entries].filter(([, entry]) => !entry.checkpoint_ns));
      rows = layOut(wanted, latest, older !== null);
      canvas.style.height = `${rows.length * ROW_HEIGHT}px`;
      // New rows come in at the top, and must not push away what is being read.
      const moved = rows.findIndex((row) => row.entry.key === anchor);
      if (moved >= 0) list.scrollTop += (moved - topmost) * ROW_HEIGHT;
      select();
    },
    { gap: LAYOUT_MS, signal, report: (error) => error && problem.report(error) },
  );

  outline.watch(arrange, signal);
  onRoute(() => {
    seeking = true;
    select();
  }, signal);
  const resizes = new ResizeObserver(draw);
  resizes.observe(list);
  signal.addEventListener("abort", () => resizes.disconnect());

  return h(
    "section",
    { class: "history", "aria-label": "History" },
    h("header", {}, h("h2", {}, "History"), h("label", { class: "muted" }, subgraphs, "Subgraphs")),
    problem.element,
    list,
    h(
      "footer",
      { class: "muted" },
      h("span", { class: "key durable" }, "durable"),
      h("span", { class: "key" }, "not yet in SQL"),
      h("span", { class: "key durable branch" }, "fork"),
      h("span", { class: "key durable nested" }, "subgraph"),
    ),
  );
}
