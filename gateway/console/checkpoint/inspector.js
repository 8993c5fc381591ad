// Loads the chosen checkpoint, or the latest, and shows it in one of four views.

import { keyOf } from "../history/outline.js";
import { stepName, subgraphName } from "../history/steps.js";
import { find } from "../lib/api.js";
import { fill, h, moveFocus } from "../lib/dom.js";
import { refresher } from "../lib/refresh.js";
import { amend, route, whileSame } from "../lib/route.js";
import { durabilityBadge, empty, notice, textButton } from "../lib/widgets.js";
import { changesView } from "./changes.js";
import { conversation, messageChannels } from "./conversation.js";
import { detailsView, stateView } from "./state.js";

const VIEWS = { conversation: "Conversation", state: "State", changes: "Changes", details: "Details" };
const REFRESH_MS = 200;
/** A reader this near the end of a conversation is kept at the end as it grows. */
const NEAR_END_PX = 60;

function tabList() {
  const tabs = Object.entries(VIEWS).map(([view, title]) =>
    h("button", { type: "button", role: "tab", id: `tab-${view}`, onclick: () => amend({ view }) }, title),
  );
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    moveFocus(event, tabs, ["ArrowLeft", "ArrowRight"])?.click();
  /** @param {string} view */
  function select(view) {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab.id === `tab-${view}`);
      tab.tabIndex = tab.id === `tab-${view}` ? 0 : -1;
    }
  }
  return { element: h("div", { role: "tablist", "aria-label": "Views", onkeydown }, ...tabs), select };
}

/** @param {string} path @param {import("../history/outline.js").Outline} outline @param {AbortSignal} signal */
export function inspector(path, outline, signal) {
  /** @type {{checkpoint: Checkpoint | null, parent: Checkpoint | null} | null} */
  let loaded = null;
  /** What the panel shows, so that an answer which changes nothing redraws nothing. */
  let drawn = { view: "", content: "", waiting: false };
  let refresh = () => {};

  const problem = notice();
  const tabs = tabList();
  const title = h("div", { class: "title" });
  const panel = h("div", { role: "tabpanel", tabindex: 0 });
  const toLatest = textButton("Follow the latest", () => amend({ checkpoint: undefined, checkpoint_ns: undefined }));
  const drawConversation = conversation();
  /** @type {Map<string, boolean>} */
  const opened = new Map();

  /** @param {Checkpoint} checkpoint */
  const isWaiting = ({ id }) => outline.thread?.status === "interrupted" && outline.thread.latest_id === id;

  function drawTitle() {
    if (!loaded?.checkpoint) return fill(title, route().checkpoint && toLatest);
    const { checkpoint_ns: ns, id, parent_id, durability } = loaded.checkpoint;
    fill(
      title,
      ns && h("bdi", { class: "subgraph" }, `${subgraphName(ns)} ›`),
      h("bdi", { class: "name", title: id }, stepName(loaded.checkpoint, outline.writesAfter(ns, parent_id))),
      durabilityBadge(outline.entries.get(keyOf(ns, id))?.durability ?? durability),
      route().checkpoint && toLatest,
    );
  }

  /** @param {string} view @param {Checkpoint | null} checkpoint @param {Checkpoint | null} parent */
  function content(view, checkpoint, parent) {
    if (!checkpoint) return empty("No such checkpoint", "It may have been pruned, or its thread deleted.");
    if (view === "conversation") return drawConversation(checkpoint, isWaiting(checkpoint));
    if (view === "changes") return changesView(checkpoint, parent);
    if (view === "details") return detailsView(checkpoint);
    return stateView(checkpoint, isWaiting(checkpoint), opened);
  }

  function draw() {
    drawTitle();
    if (!loaded) return;
    const { checkpoint, parent } = loaded;
    const usual = checkpoint && messageChannels(checkpoint).length ? "conversation" : "state";
    const view = Object.keys(VIEWS).find((name) => name === route().view) ?? usual;
    const next = { view, content: JSON.stringify(loaded), waiting: checkpoint !== null && isWaiting(checkpoint) };
    if (view === drawn.view && next.content === drawn.content && next.waiting === drawn.waiting) return;

    const switched = view !== drawn.view;
    const atEnd = panel.scrollHeight - panel.scrollTop - panel.clientHeight < NEAR_END_PX;
    const position = switched ? 0 : panel.scrollTop;
    drawn = next;
    tabs.select(view);
    panel.setAttribute("aria-labelledby", `tab-${view}`);
    fill(panel, content(view, checkpoint, parent));
    panel.scrollTop = view === "conversation" && (switched || atEnd) ? panel.scrollHeight : position;
  }

  whileSame(
    ({ checkpoint, checkpoint_ns, view }) => [checkpoint, checkpoint_ns, view],
    ({ checkpoint: id = "latest", checkpoint_ns, view }, chosen) => {
      /** @param {string} wanted @returns {Promise<Checkpoint | null>} */
      const read = (wanted) => find(`${path}/checkpoints/${encodeURIComponent(wanted)}`, { checkpoint_ns }, chosen);
      loaded = null;
      refresh = refresher(
        async () => {
          const checkpoint = await read(id);
          const parent = view === "changes" && checkpoint?.parent_id ? await read(checkpoint.parent_id) : null;
          loaded = { checkpoint, parent };
          draw();
        },
        {
          gap: REFRESH_MS,
          signal: chosen,
          report(error) {
            problem.report(error);
            // What is on screen belongs to the previous choice, and must not pass for this one.
            panel.hidden = Boolean(error) && !loaded;
          },
        },
      );
      refresh();
    },
    signal,
  );
  outline.watch(() => {
    if (loaded?.checkpoint && isWaiting(loaded.checkpoint) !== drawn.waiting) draw();
    else if (loaded) drawTitle();
  }, signal);

  /** Reads again if an event of the thread may concern what is shown. @param {string} name @param {unknown} data */
  function notify(name, data) {
    const event = /** @type {{id?: string, checkpoint_id?: string, checkpoint_ns?: string}} */ (data);
    const { checkpoint, checkpoint_ns = "" } = route();
    const concerned = [checkpoint, loaded?.checkpoint?.parent_id].includes(event.checkpoint_id ?? event.id);
    const narrow = name === "checkpoint" || name === "writes" || name === "interrupt";
    if (!narrow || (event.checkpoint_ns === checkpoint_ns && (!checkpoint || concerned))) refresh();
  }

  const header = h("header", {}, tabs.element, title);
  return {
    element: h("section", { class: "inspector", "aria-label": "Checkpoint" }, header, problem.element, panel),
    notify,
  };
}
