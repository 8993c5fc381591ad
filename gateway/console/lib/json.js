// JSON that keeps numbers as they were written.

/**
 * A number that JavaScript would round or respell (9007199254740993, 1.0, 1e400) stays as its text.
 * @param {string} text
 */
export function parse(text) {
  return JSON.parse(text, (_key, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value, null, 2);

/** Text as it is, anything else as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {unknown} value @returns {value is JsonObject} */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}
