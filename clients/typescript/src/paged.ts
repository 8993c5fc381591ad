const PAGE_ITEMS = 100;

/** Up to `limit` items, fetched a page at a time as they are consumed. */
export async function* paged<Item>(
  limit: number | undefined,
  fetchPage: (limit: number, cursor: string | null) => Promise<{ items: Item[]; next: string | null }>,
): AsyncGenerator<Item> {
  let remaining = limit ?? Number.POSITIVE_INFINITY;
  let cursor: string | null = null;
  while (remaining > 0) {
    const { items, next } = await fetchPage(Math.min(remaining, PAGE_ITEMS), cursor);
    yield* items;
    remaining -= items.length;
    if (next === null) return;
    cursor = next;
  }
}
