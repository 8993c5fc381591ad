export interface PatchStep {
  op: "add" | "remove" | "replace";
  path: string;
  value?: unknown;
}

type Container = Record<string, unknown> | unknown[];

/** Applies a JSON Patch without changing `document`. What the patch leaves alone keeps its identity. */
export function applyPatch<T>(document: T, patch: PatchStep[]): T {
  const copies = new Set<unknown>();

  function apply(node: unknown, keys: string[], step: PatchStep): unknown {
    const [key, ...deeper] = keys;
    if (key === undefined) return step.value;
    const copy = (copies.has(node) ? node : Array.isArray(node) ? [...node] : { ...(node as object) }) as Container;
    copies.add(copy);
    const op = deeper.length > 0 ? "replace" : step.op;
    const value = apply((copy as Record<string, unknown>)[key], deeper, step);
    if (Array.isArray(copy)) {
      const index = key === "-" ? copy.length : Number(key);
      copy.splice(index, op === "add" ? 0 : 1, ...(op === "remove" ? [] : [value]));
    } else if (op === "remove") {
      delete copy[key];
    } else {
      // Assignment would take the key "__proto__" for the prototype.
      Object.defineProperty(copy, key, { value, enumerable: true, writable: true, configurable: true });
    }
    return copy;
  }

  return patch.reduce((node, step) => apply(node, keysOf(step.path), step) as T, document);
}

function keysOf(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
