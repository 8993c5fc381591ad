"""One fault under the ledger's load, and what its clients felt of it."""

import dataclasses
import itertools
import time

from faults.deployment import settle
from harness import wait_until


@dataclasses.dataclass
class Effect:
    pause: float
    """The longest time, from the fault to full recovery, in which no write was acknowledged."""
    share: float
    """The rate of acknowledgements while the fault lasted, over the rate before it."""


def run_fault(fault, deployment, ledger, chance, *, lead=0.5, hold=1.0):
    """Takes a settled deployment through a fault that lasts at least `hold` seconds, and back."""
    ledger.wait_for_service()
    calm = time.monotonic()
    time.sleep(lead)
    began = time.monotonic()
    with fault.inject(deployment, ledger, chance):
        time.sleep(hold)
        if deployment.size > 1 or not fault.takes_a_gateway:
            ledger.wait_for_service(writes=2)
        mended = time.monotonic()
    # An evicted backlog is noticed only when it is next used or synced. Left until then, it would overlap the next
    # fault. A search syncs the namespace.
    search = f"{ledger.path}/threads?limit=1"
    wait_until(lambda: deployment.gateways[0].http.get(search).is_success, "the backlog to be synced", timeout=90)
    settle(deployment.gateways)
    ledger.wait_for_service()

    times = sorted(write.acknowledged_at for write in ledger.writes if write.acknowledged_at >= calm)

    def rate(start, end):
        return sum(start <= moment < end for moment in times) / (end - start)

    pause = max(later - earlier for earlier, later in itertools.pairwise(times) if later >= began)
    return Effect(pause, rate(began, mended) / max(rate(calm, began), 1))
