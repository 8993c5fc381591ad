"""Each check of the ledger fails on the damage that it is named for."""

import types

import pytest

from faults import checks
from faults.ledger import Read, Write


def checkpoint(id, parent, number, pending=()):
    return {
        "id": id,
        "parent_id": parent,
        "values": {"ann": number},
        "metadata": {"writer": "ann", "number": number},
        "pending_writes": [{"value": value} for value in pending],
    }


def judge(history=None, saw=2, holes=()):
    writes = [Write("t", "ann", 1, "a", 0, has_pending_write=True), Write("t", "ann", 2, "b", 0)]
    reads = [Read("t", {"ann": 2}, {"ann": saw})]
    ledger = types.SimpleNamespace(writes=writes, reads=reads, holes=holes, audits=1, errors=[])
    try:
        checks.run_all(ledger, {"t": history or [FIRST, SECOND]})
    except checks.Broken as broken:
        return broken.checks
    return set()


FIRST, SECOND = checkpoint("a", None, 1, [1]), checkpoint("b", "a", 2)


@pytest.mark.parametrize(
    ("damage", "failed"),
    [
        ({}, set()),
        ({"history": [FIRST]}, {"acknowledged_writes_are_present"}),
        ({"history": [checkpoint("a", None, 1), SECOND]}, {"acknowledged_writes_are_present"}),
        (
            {"history": [FIRST, SECOND, checkpoint("c", "b", 2)]},
            {"no_write_is_stored_twice", "each_write_continues_the_last"},
        ),
        ({"history": [FIRST, checkpoint("b", None, 2)]}, {"each_write_continues_the_last"}),
        ({"saw": 1}, {"no_read_is_stale"}),
        ({"holes": [("t", 0, 9, 8)]}, {"sql_holds_a_prefix"}),
    ],
)
def test_damage_fails_its_check(damage, failed):
    assert judge(**damage) == failed
