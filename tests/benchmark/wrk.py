"""2 KB JSON puts over REST, from wrk."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import program

CONNECTIONS = 64
VALUE_BYTES = 2048
# A prime, so that no thread is given the same text twice.
BODIES = 4999


@dataclass
class Puts:
    puts: int
    seconds: float
    p99: float
    errors: int
    samples: list

    @property
    def rate(self):
        return self.puts / self.seconds


def post(bench, namespace, seconds, sample, every, *, rate=None, puts_per_thread=0):
    """Runs flat out or near `rate`, and meanwhile calls `sample` once in `every` seconds."""
    bodies = bench.gateway.folder / "bodies.jsonl"
    lines = (json.dumps({"values": {"state": bench.prose(VALUE_BYTES)}}) for _ in range(bench.size(BODIES, 97)))
    bodies.write_text("\n".join(lines))
    # A put at such a rate takes about a millisecond of each connection's cycle.
    pause_ms = max(1, round(1000 * CONNECTIONS / rate) - 1) if rate else 0
    command = [
        *(program("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"),
        *("-s", Path(__file__).with_name("puts.lua"), f"{bench.gateway.url}/v1/namespaces/{namespace}"),
        *("--", bodies, bench.size(5000, 50), pause_ms, puts_per_thread),
    ]
    samples = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None:
                samples.append(sample())
                time.sleep(every)
        finally:
            process.terminate()
        output = process.stdout.read()
    result = Puts(**json.loads(output.splitlines()[-1]), samples=samples)
    assert result.puts > 0 and result.errors == 0, output
    return result
