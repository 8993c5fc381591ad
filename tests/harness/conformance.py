"""LangGraph's saver conformance suite, run through the Python saver."""

import uuid
from typing import NamedTuple

from langgraph.checkpoint.conformance import checkpointer_test, validate

from checkgate import CheckgateSaver

TESTS = 81


class Counts(NamedTuple):
    passed: int
    failed: int
    failures: list[str]


async def run_conformance(url, *, saver=CheckgateSaver, **options):
    """Each group of tests gets a new namespace. `options` go to the saver."""

    @checkpointer_test(name="checkgate")
    async def make():
        yield saver(url, namespace=f"conformance-{uuid.uuid4().hex}", **options)

    results = (await validate(make)).results.values()
    return Counts(
        passed=sum(result.tests_passed for result in results),
        failed=sum(result.tests_failed for result in results),
        failures=[failure for result in results for failure in result.failures],
    )


async def assert_conformance(url, **options):
    """The suite's own verdict is "FULL" even when it skips whole groups, so this checks the count."""
    counts = await run_conformance(url, **options)
    assert counts == (TESTS, 0, []), f"{counts.passed} of {TESTS} passed:\n" + "\n".join(counts.failures)
