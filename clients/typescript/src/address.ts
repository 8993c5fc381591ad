import { invalid } from "./failures.js";

/** The root of a namespace's routes. A path in `url`, such as a reverse proxy's prefix, is kept. */
export function namespaceUrl(url: string, namespace: string): string {
  if (!/^https?:\/\//i.test(url.trim())) {
    throw invalid("url must start with http:// or https://, as in http://127.0.0.1:7411");
  }
  const { origin, pathname } = new URL(url);
  return `${origin}${pathname.replace(/\/+$/, "")}/v1/namespaces/${encodeURIComponent(namespace)}`;
}
