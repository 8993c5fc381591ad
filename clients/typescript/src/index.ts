export * from "./errors.js";
export { CheckgateSaver, type CheckgateSaverOptions, type PruneOptions } from "./saver.js";
export type { ThreadSearch, ThreadSummary } from "./threads.js";
