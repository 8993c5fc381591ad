// The searchable, live list of a namespace's threads.

import { namespacePath } from "../lib/api.js";
import { fill, h, keyed, moveFocus } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { refresher } from "../lib/refresh.js";
import { amend, link, onRoute, route, whileSame } from "../lib/route.js";
import { follow } from "../lib/stream.js";
import { badge, empty, notice, textButton } from "../lib/widgets.js";
import { metadataFilter, searchThreads } from "./search.js";

const TYPING_MS = 200;
const REFRESH_MS = 1000;

/** @param {Thread} thread */
export function threadBadges(thread) {
  return [
    thread.status === "interrupted" && badge("interrupted", "warn", "Waits for an answer"),
    thread.dead_letter && badge("dead letter", "bad", "SQL refused some of its commits; see Operations"),
  ];
}

/** @param {HTMLElement} row @param {Thread} thread */
function describe(row, thread) {
  row.title = thread.thread_id;
  fill(
    row,
    h("bdi", { class: "name" }, thread.thread_id),
    h("time", { class: "muted", title: thread.updated_at }, moment(thread.updated_at)),
    h("span", { class: "muted" }, count(thread.checkpoints, "checkpoint")),
    h("span", { class: "badges" }, ...threadBadges(thread)),
  );
}

/** @param {import("../lib/route.js").Route} wanted @param {boolean} more */
function nothingFound({ search = "", status }, more) {
  if (metadataFilter(search.trim())) {
    return empty("No thread matches", "Put quotes round a number that is stored as text: ", h("code", {}, 'user="42"'));
  }
  if (search) return empty(more ? "No recent thread matches" : "No thread matches", "Search by id, or by key=value.");
  if (status) return empty("Nothing is waiting", "No thread has stopped at an interrupt.");
  return empty("No threads yet", "They appear here as soon as something saves a checkpoint in this namespace.");
}

/** @param {AbortSignal} signal */
function filters(signal) {
  let typing = 0;
  const input = h("input", {
    type: "search",
    "aria-label": "Search threads",
    placeholder: "Thread id, or key=value",
    spellcheck: "false",
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(() => signal.aborted || amend({ search: input.value || undefined }), TYPING_MS);
    },
  });
  whileSame(
    ({ search }) => search,
    ({ search = "" }) => {
      input.value = search;
    },
    signal,
  );
  document.addEventListener(
    "keydown",
    (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.focus();
    },
    { signal },
  );

  const statuses = Object.entries({ All: undefined, Interrupted: "interrupted", Idle: "idle" }).map(
    ([label, status]) => {
      const button = h("button", { type: "button", onclick: () => amend({ status }) }, label);
      onRoute((current) => button.setAttribute("aria-pressed", String(current.status === status)), signal);
      return button;
    },
  );
  return h("search", {}, input, h("div", { class: "segments", role: "group", "aria-label": "Status" }, ...statuses));
}

/** @param {string} namespace @param {AbortSignal} signal */
export function threadList(namespace, signal) {
  const problem = notice();
  const results = h("div", { class: "results" });
  const rows = keyed(
    (/** @type {Thread} */ thread) => thread.thread_id,
    (thread) => h("a", { class: "thread-row", "data-thread": thread.thread_id }),
  );
  let refresh = () => {};

  /** Only one row is a tab stop, so that Tab goes on to the open thread. */
  function linkRows() {
    const current = route();
    const anchors = [...results.querySelectorAll("a")];
    const open = anchors.find((anchor) => anchor.dataset.thread === current.thread);
    for (const anchor of anchors) {
      anchor.href = link({
        ...current,
        thread: anchor.dataset.thread,
        checkpoint: undefined,
        checkpoint_ns: undefined,
      });
      anchor.ariaCurrent = anchor === open ? "true" : null;
      anchor.tabIndex = anchor === (open ?? anchors[0]) ? 0 : -1;
    }
  }

  whileSame(
    ({ search, status }) => [search, status],
    (wanted, searching) => {
      let pages = 1;
      const older = textButton("Load older threads", () => {
        pages++;
        refresh();
      });
      refresh = refresher(
        async () => {
          const { threads, more } = await searchThreads(namespace, wanted, pages, searching);
          const elements = rows(threads);
          for (const [index, row] of elements.entries()) describe(row, threads[index]);
          fill(results, ...elements, !threads.length && nothingFound(wanted, more), more && older);
          linkRows();
        },
        { gap: REFRESH_MS, signal: searching, report: problem.report },
      );
      refresh();
    },
    signal,
  );
  onRoute(linkRows, signal);
  // Refreshing on each connection, too, covers what changed before the stream began.
  follow(`${namespacePath(namespace)}/events`, {}, { onEvent: () => void refresh(), onState: () => refresh() }, signal);

  const element = h("aside", { "aria-label": "Threads" }, filters(signal), problem.element, results);
  element.addEventListener("keydown", (event) => moveFocus(event, element.querySelectorAll("input, a")));
  return element;
}
