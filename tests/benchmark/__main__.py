import argparse
import contextlib
import os
import platform
import resource
import signal
import sys
import time
from pathlib import Path

import psutil

from harness import ROOT

from .bench import Bench
from .sections import LONG_SECTIONS, SECTIONS


def parse_options():
    listing = "\n".join(f"  {name:<18}{section.__doc__.splitlines()[0]}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="tests/run benchmark",
        description="Starts real servers, measures Checkgate beside other savers, and prints Markdown tables.",
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", help=f"by default all but {', '.join(LONG_SECTIONS)}")
    parser.add_argument("--rounds", type=int, help="times to repeat each comparison (default 3)")
    parser.add_argument(
        "--only", metavar="TEXT", default="", help="of the graph loads, only those with TEXT in the name"
    )
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes, to see that it works; the figures mean nothing"
    )
    parser.add_argument("--chart", type=Path, help="where `graphs` draws (default docs/benchmark.svg, in a full run)")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    options.sections = options.sections or [name for name in SECTIONS if name not in LONG_SECTIONS]
    options.rounds = options.rounds or (1 if options.quick else 3)
    if not (options.chart or options.quick or options.only):
        options.chart = ROOT / "docs/benchmark.svg"
    return options


def describe_machine():
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for key, _, value in fields if key.startswith("model name")), platform.machine())
    return (
        f"{psutil.cpu_count()} cores of {model}, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The servers inherit this; 10,000 streams need as many files at each end.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print(describe_machine(), "Quick sizes: these figures mean nothing." if options.quick else "")
    for name in options.sections:
        started = time.monotonic()
        with contextlib.closing(Bench(options)) as bench:
            for table in SECTIONS[name](bench):
                print(f"\n{table}", flush=True)
        print(f"[{name}: {time.monotonic() - started:.0f} s]", file=sys.stderr)


main()
