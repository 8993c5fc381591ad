// A checkpoint as data: its values, and all else that is known of it.

import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { link, route } from "../lib/route.js";
import { facts, textButton } from "../lib/widgets.js";
import { jsonTree } from "./json-tree.js";
import { stops, unresolvedNotes, writesTree } from "./writes.js";

/** @param {Checkpoint} checkpoint */
function download(checkpoint) {
  const href = URL.createObjectURL(new Blob([pretty(checkpoint)], { type: "application/json" }));
  h("a", { href, download: `${checkpoint.id}.json` }).click();
  URL.revokeObjectURL(href);
}

/** @param {Checkpoint} checkpoint @param {boolean} waiting @param {Map<string, boolean>} opened */
export function stateView(checkpoint, waiting, opened) {
  return h(
    "div",
    { class: "state" },
    ...stops(checkpoint, waiting),
    ...unresolvedNotes(checkpoint),
    jsonTree(checkpoint.values, opened),
    textButton("Download as JSON", () => download(checkpoint)),
  );
}

/** @param {Checkpoint} checkpoint */
export function detailsView({ id, parent_id, checkpoint_ns, created_at, metadata, pending_writes }) {
  const parent = parent_id && h("a", { href: link({ ...route(), checkpoint: parent_id }) }, h("code", {}, parent_id));
  return h(
    "div",
    { class: "state" },
    facts([
      ["Id", h("code", {}, id)],
      ["Parent", parent || "none"],
      ["Graph", checkpoint_ns ? h("code", {}, checkpoint_ns) : "root"],
      ["Created", created_at],
    ]),
    h("section", {}, h("h3", {}, "Metadata"), jsonTree(metadata)),
    h("section", {}, h("h3", {}, "Writes after this checkpoint"), writesTree(pending_writes)),
  );
}
