"""A policy that passes its trial and fails later. Both sides of each bound are in policies/tests."""

import ormsgpack
import pytest

from policies.modules import POISON, Tenant, answering, counted, digest

SPIN = "(loop (br 0))"
FAILURES = {
    "trap": ("trap", "unreachable"),
    "loop": ("fuel", SPIN),
    "growth": ("memory", "(loop (drop (memory.grow (i32.const 16))) (br 0))"),
    "recursion": ("stack", "(call $recurse)"),
    "huge answer": ("answer", "(return (i64.const 0xffffffff))"),
    "answer out of bounds": ("answer", "(return (i64.const 0x7fffffff00000002))"),
    "malformed answer": ("answer", "(return (i64.const 1))"),
}


@pytest.mark.parametrize(("cause", "code"), FAILURES.values(), ids=FAILURES)
def test_the_write_goes_write_through_and_the_failure_is_counted_and_logged(hot, cause, code):
    module = answering({"flush_ms": 60_000}, items="(func $recurse (call $recurse))", on_poison=code)
    hot.install(module)
    assert [hot.durability(thread) for thread in (POISON, "sound", POISON)] == ["durable", "hot", "durable"]
    assert counted(hot.gateway, "failures", policy=digest(module)[:12], cause=cause) == 2
    logged = [line for line in hot.gateway.logs.splitlines() if "a policy failed" in line and hot.name in line]
    assert len(logged) == 1
    assert cause in logged[0]


def test_a_failing_policy_does_not_bypass_the_guard(tenant):
    tenant.install(answering({}, on_poison="unreachable"))
    tenant.json("PUT", "guard", json={"required": ["jobs"]})
    assert tenant.post(POISON, jobs=[1]).status_code == 201
    assert tenant.post(POISON, jobs=[]).json()["code"] == "guard_violation"


def test_a_policy_that_burns_all_its_fuel_is_soon_not_run_and_its_neighbours_still_are(hot):
    module = answering({"batch_size": 999}, on_poison=SPIN)
    neighbour = Tenant(hot.gateway, f"{hot.name}-neighbour")
    hot.install(module)
    neighbour.install(module)

    # A long path buys more fuel, so each call that runs takes milliseconds.
    write = {"thread": POISON, "ns": "n" * 16_000, "id": "1", "writes": [["c", ["msgpack", ormsgpack.packb(1)]]]}
    outcomes = hot.gateway.batch(hot.name, [{"put_writes": {**write, "task": str(task)}} for task in range(1_000)])
    assert neighbour.durability() == "hot"
    assert [failure for _, failure in outcomes if failure] == []

    ran, skipped = (
        counted(hot.gateway, "failures", policy=digest(module)[:12], cause=c) for c in ("fuel", "throttled")
    )
    assert ran + skipped == 1_000
    assert skipped > ran > 0
