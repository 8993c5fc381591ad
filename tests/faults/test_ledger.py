"""The short form of the ledger: each fault once, with one gateway and with three."""

import random

import pytest

from faults.catalogue import faults_for, redis_restarted_empty
from faults.checks import Broken
from faults.deployment import Deployment, sql_alone
from faults.ledger import Ledger
from faults.trial import run_fault
from harness.cargo import cargo


def survive(fault, deployment):
    with Ledger(deployment.gateways, deployment.database) as ledger:
        run_fault(fault, deployment, ledger, random.Random(0))
    ledger.verify(deployment.gateways[-1])
    with sql_alone(deployment.gateways) as reader:
        ledger.audit()
        ledger.verify(reader)


@pytest.mark.parametrize(
    ("size", "fault"),
    [pytest.param(size, fault, id=f"{size}-{fault.name}") for size in (1, 3) for fault in faults_for(size)],
)
def test_nothing_is_lost_doubled_or_stale(breakable_postgres, size, fault):
    with Deployment(breakable_postgres, size) as deployment:
        survive(fault, deployment)


def test_the_ledger_catches_a_build_without_the_handover(postgres, tmp_path):
    cargo("build", "--workspace", "--features=checkgate-sync/test-without-handover", output=tmp_path)
    with Deployment(postgres, 1, tmp_path / "release/checkgate") as deployment, pytest.raises(Broken) as caught:
        survive(redis_restarted_empty, deployment)
    assert {"acknowledged_writes_are_present", "no_read_is_stale"} <= caught.value.checks
