import re
import resource
from pathlib import Path

import pytest

from harness import Gateway

MIB = 1 << 20


def peak_mib(gateway):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{gateway.process.pid}/status").read_text())[1]) / 1024


@pytest.fixture
def capped(start):
    """`capped(mib, *flags)` starts a gateway that must survive the test, and never hold more memory than that."""
    caps = []

    def launch(mib, *flags):
        gateway = start(Gateway(*flags))
        # The allocator reserves far more than it touches, so the kernel's cap is only a backstop.
        resource.prlimit(gateway.process.pid, resource.RLIMIT_DATA, (4096 * MIB, 4096 * MIB))
        caps.append((gateway, mib))
        return gateway

    yield launch
    for gateway, mib in caps:
        assert gateway.http.get("/readyz").is_success
        assert peak_mib(gateway) < mib
