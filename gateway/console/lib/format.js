// Numbers, sizes and times for people.

const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** @param {number} value */
export const number = (value) => rounded.format(value);

/** @param {number} amount @param {string} noun */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  return `${number(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${number(milliseconds)} ms`;
  return milliseconds < 120_000 ? `${number(milliseconds / 1000)} s` : `${number(milliseconds / 60_000)} min`;
}

/** The local time, with the date unless it is today. @param {string | null} timestamp */
export function moment(timestamp) {
  const date = new Date(timestamp ?? Number.NaN);
  // A saver may store any text as a checkpoint's time.
  if (Number.isNaN(date.getTime())) return timestamp ?? "";
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/** @param {string} text @param {number} length */
export const clip = (text, length) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);
