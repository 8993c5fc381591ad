// A checkpoint's messages as a conversation, followed by what stopped the run there.

import { fill, h, keyed } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { empty, textButton } from "../lib/widgets.js";
import { isMessage, messageView } from "./message.js";
import { stops, unresolvedNotes } from "./writes.js";

const PART = 100;

/** The channels that hold messages. @param {Checkpoint} checkpoint */
export function messageChannels({ values }) {
  const lists = Object.entries(values).filter(([, value]) => Array.isArray(value) && value.some(isMessage));
  return /** @type {[string, unknown[]][]} */ (lists);
}

/** Gives a function that draws a checkpoint, and leaves alone the messages that are already on screen. */
export function conversation() {
  let limit = PART;
  const element = h("div", { class: "conversation" });
  const render = keyed(
    (/** @type {{place: string, message: unknown}} */ item) => JSON.stringify(item),
    ({ message }) => messageView(message),
  );

  /** @param {Checkpoint} checkpoint @param {boolean} waiting */
  function draw(checkpoint, waiting) {
    const channels = messageChannels(checkpoint);
    const items = channels.flatMap(([channel, messages]) =>
      messages.map((message, index) => ({ place: `${index} ${channel}`, message })).slice(-limit),
    );
    const rendered = render(items);
    const showEarlier = () => {
      limit += PART;
      draw(checkpoint, waiting);
    };
    fill(
      element,
      ...unresolvedNotes(checkpoint),
      ...channels.flatMap(([channel, { length }]) => [
        channels.length > 1 && h("h3", {}, channel),
        length > limit && textButton(`Show earlier (${count(length - limit, "message")})`, showEarlier),
        ...rendered.splice(0, Math.min(length, limit)),
      ]),
      !channels.length && empty("No messages to show", "State has every channel of this checkpoint."),
      ...stops(checkpoint, waiting),
    );
    return element;
  }
  return draw;
}
