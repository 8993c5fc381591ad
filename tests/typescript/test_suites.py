"""The *.test.mjs files beside this one, run by vitest."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
VITEST = HERE.parent / "node_modules/.bin/vitest"
VALIDATION = "validation.test.mjs"
VALIDATION_TESTS = 726


def vitest(name, gateway, folder):
    """How many tests the file has. All must pass."""
    report = folder / "report.json"
    options = ["--globals", "--no-cache", "--testTimeout=120000", "--hookTimeout=120000"]
    run = subprocess.run(
        [VITEST, "run", name, *options, "--reporter=dot", "--reporter=json", f"--outputFile={report}"],
        cwd=HERE,
        env={**os.environ, "GATEWAY_UNDER_TEST": gateway.url, "NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, (run.stdout + run.stderr)[-30_000:]
    counts = json.loads(report.read_text())
    assert counts["numPassedTests"] == counts["numTotalTests"] > 0
    return counts["numPassedTests"]


def test_langgraphs_validation_suite(gateway, tmp_path):
    assert vitest(VALIDATION, gateway, tmp_path) == VALIDATION_TESTS


@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("*.test.mjs") if path.name != VALIDATION))
def test_our_own(name, hot_gateway, tmp_path):
    vitest(name, hot_gateway, tmp_path)
