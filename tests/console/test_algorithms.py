"""The diff and the tree layout, called in the browser with seeded random input."""

import copy
import json
import random

import pytest

CHANGES = """async (pairs) => {
  const { diff } = await import("./console/checkpoint/diff.js");
  const { parse } = await import("./console/lib/json.js");
  return pairs.map(([before, after]) => JSON.stringify([...diff(parse(before), parse(after))]));
}"""
ROWS = """async (histories) => {
  const { layOut } = await import("./console/history/layout.js");
  const { keyOf } = await import("./console/history/outline.js");
  return histories.map(([checkpoints, latest]) => {
    const entries = checkpoints.map((item) => ({ ...item, key: keyOf(item.checkpoint_ns, item.id) }));
    return layOut(new Map(entries.map((entry) => [entry.key, entry])), latest, false);
  });
}"""


@pytest.fixture
def page(page, embedded_gateway):
    page.goto(f"{embedded_gateway.url}/console")
    return page


def changes_of(page, pairs):
    return map(json.loads, page.evaluate(CHANGES, [[json.dumps(side) for side in pair] for pair in pairs]))


def any_value(rng, depth):
    kind = rng.choice(["list", "list", "map", "message", "leaf"] if depth else ["leaf"])
    if kind == "list":
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(6))]
    if kind == "map":
        return {key: any_value(rng, depth - 1) for key in rng.sample(["a", "__proto__", "constructor"], 2)}
    if kind == "message":
        return {"id": rng.choice("xyz"), "content": any_value(rng, depth - 1)}
    return rng.choice([None, "", "a", 0, 2**53, 2**53 + 1])


def rebuild(before, changes):
    """A removal gives the position in the old list, and any other change the position in the new one."""
    if changes and not changes[0]["path"]:
        return changes[0]["after"]
    value, inner = copy.copy(before), {}
    direct = [change for change in changes if len(change["path"]) == 1]
    for change in reversed(direct):
        if "after" not in change:
            del value[change["path"][0]]
    for change in changes:
        key, *rest = change["path"]
        if rest or ("before" in change and "after" in change):
            inner.setdefault(key, []).append({**change, "path": rest})
        elif "after" in change and isinstance(value, list):
            value.insert(key, change["after"])
        elif "after" in change:
            value[key] = change["after"]
    for key, nested in inner.items():
        value[key] = rebuild(value[key], nested)
    return value


def test_the_changes_rebuild_the_new_value(page):
    rng = random.Random(1)
    pairs = [[[any_value(rng, 2) for _ in range(rng.randrange(6))] for _ in range(2)] for _ in range(1000)]
    for (before, after), changes in zip(pairs, changes_of(page, pairs), strict=True):
        assert rebuild(before, changes) == after


def test_a_trimmed_edited_and_extended_conversation_is_three_changes(page):
    before = [{"id": str(n), "content": "same"} for n in range(400)]
    after = [*before[1:200], {"id": "200", "content": "edited"}, *before[201:], {"id": "400"}]
    [changes] = changes_of(page, [(before, after)])
    assert changes == [
        {"path": [0], "before": before[0]},
        {"path": [199, "content"], "before": "same", "after": "edited"},
        {"path": [399], "after": {"id": "400"}},
    ]


def checkpoint(name, parent, ns="", caller=None):
    return {"id": name, "parent_id": parent, "checkpoint_ns": ns, "metadata": {"parents": {"": caller} if ns else {}}}


def any_history(rng):
    """Ids are in no order, as if every writer's clock were wrong."""
    roots = [str(number) for number in rng.sample(range(1000), 7)]
    checkpoints = [checkpoint(name, rng.choice(roots[:at]) if at else None) for at, name in enumerate(roots)]
    caller = rng.choice(roots)
    checkpoints += [checkpoint("b", None, "sub:1", caller), checkpoint("a", "b", "sub:1", caller)]
    return checkpoints, rng.choice(roots)


def test_each_line_of_the_tree_leads_to_the_parent(page):
    rng = random.Random(1)
    histories = [any_history(rng) for _ in range(100)]
    for (checkpoints, latest), rows in zip(histories, page.evaluate(ROWS, histories), strict=True):
        assert len(rows) == len(checkpoints)
        for at, row in enumerate(rows):
            entry = row["entry"]
            assert entry["id"] != latest or row["lane"] == 0
            assert not row["passing"] & 1 << row["lane"]
            reached = None
            if row["leaving"] is not None:
                end = next(below for below in rows[at + 1 :] if not below["passing"] & 1 << row["leaving"])
                assert end["arriving"] & 1 << row["leaving"]
                reached = end["entry"]["id"]
            assert reached == (entry["parent_id"] or entry["metadata"]["parents"].get(""))


def test_parallel_subgraphs_share_a_lane(page):
    calls = [checkpoint(f"{n}", f"{n - 1}" if n else None, f"sub:{run}", "r0") for run in range(50) for n in range(3)]
    [rows] = page.evaluate(ROWS, [([checkpoint("r0", None), checkpoint("r1", "r0"), *calls], "r1")])
    assert {row["lane"] for row in rows} == {0, 1}
