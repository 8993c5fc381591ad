// Builds elements. Strings only ever become text nodes or attribute values, so stored text cannot become markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes a function under `onclick` becomes a listener
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces the children. One that stays keeps the keyboard focus.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const wanted = /** @type {(Node | string)[]} */ (children.filter(Boolean));
  const present = parent.childNodes;
  if (wanted.length === present.length && wanted.every((child, index) => child === present[index])) return;
  const focused = document.activeElement;
  parent.replaceChildren(...wanted);
  if (focused instanceof HTMLElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

/**
 * Renders lists, and reuses the element of an item whose key was in the previous list. So a live update leaves focus,
 * selection and open sections alone.
 * @template Item
 * @param {(item: Item, index: number) => string} key @param {(item: Item) => HTMLElement} render
 * @returns {(items: Item[]) => HTMLElement[]}
 */
export function keyed(key, render) {
  /** @type {Map<string, HTMLElement>} */
  let elements = new Map();
  return (items) => {
    const previous = elements;
    elements = new Map();
    items.forEach((item, index) => {
      const name = key(item, index);
      elements.set(name, previous.get(name) ?? render(item));
    });
    return [...elements.values()];
  };
}

/**
 * Moves the focus along `targets` when one of the two keys is pressed.
 * @param {KeyboardEvent} event @param {Iterable<HTMLElement>} targets @param {[string, string]} [keys] back, forward
 */
export function moveFocus(event, targets, keys = ["ArrowUp", "ArrowDown"]) {
  if (!keys.includes(event.key) || event.altKey || event.metaKey) return undefined;
  event.preventDefault();
  const all = [...targets];
  const next = all[all.indexOf(/** @type {HTMLElement} */ (event.target)) + (event.key === keys[0] ? -1 : 1)];
  next?.focus();
  return next;
}
