import { invalid } from "./failures.js";

/** The root of a namespace's routes. A path in `url`, such as a reverse proxy's prefix, is kept. */
export function namespaceUrl(url: string, namespace: string): string {
  const { origin, pathname, username, password, search, hash } = parse(url);
  if (username || password || search || hash) {
    throw invalid("url takes no user, query or fragment; pass a token as the option `token`");
  }
  return `${origin}${pathname.replace(/\/+$/, "")}/v1/namespaces/${pathSegment("namespace", namespace)}`;
}

/** A URL takes "." and ".." for steps even when they are escaped, which would lead to another route. */
export function pathSegment(name: string, text: string): string {
  if (text == null || ["", ".", ".."].includes(text)) throw invalid(`${name} must not be missing, empty, "." or ".."`);
  return encodeURIComponent(text);
}

function parse(url: string): URL {
  try {
    const parsed = new URL(url);
    if (parsed.protocol === "http:" || parsed.protocol === "https:") return parsed;
  } catch {
    // The parser's own error would show a password in the URL.
  }
  throw invalid("url must start with http:// or https:// and a host, as in http://127.0.0.1:7411");
}
