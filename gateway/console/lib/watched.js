/** Data that parts of the screen redraw from. */
export class Watched {
  #changes = new EventTarget();

  /** Calls `listener` now and after each change. @param {() => void} listener @param {AbortSignal} signal */
  watch(listener, signal) {
    this.#changes.addEventListener("change", listener, { signal });
    listener();
  }

  changed() {
    this.#changes.dispatchEvent(new Event("change"));
  }
}
