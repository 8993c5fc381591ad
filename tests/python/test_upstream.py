"""LangGraph's own checkpointer tests, from the source distribution of the installed version."""

import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

from harness import ROOT

TESTS = 658
# It asserts an order of stream events that InMemorySaver and the official SQLite savers do not give either.
FAILS_ON_OFFICIAL_SAVERS = "test_imp_exception[memory]"


def download_tests(folder):
    requirement = f"langgraph=={version('langgraph')}"
    download = ["pip", "download", "--quiet", "--no-deps", "--no-binary=langgraph", f"--dest={folder}", requirement]
    subprocess.run([sys.executable, "-m", *download], check=True)
    with tarfile.open(next(folder.glob("langgraph-*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    # Left beside the source, the tests would import it in place of the installed package.
    return next(folder.glob("langgraph-*/tests")).rename(folder / "tests")


def test_langgraphs_own_tests(hot_gateway, tmp_path):
    tests = download_tests(tmp_path)
    with (tests / "conftest.py").open("a") as conftest:
        conftest.write(Path(__file__).with_name("upstream_fixtures.py").read_text())
    files = [path for path in sorted(tests.glob("test_*.py")) if "sync_checkpointer" in path.read_text()]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-qpno:asyncio", "--snapshot-warn-unused", "--junitxml=report.xml", *files],
        cwd=tmp_path,
        env={
            **os.environ,
            "NO_DOCKER": "true",
            "GATEWAY_UNDER_TEST": hot_gateway.url,
            "PYTHONPATH": str(ROOT / "clients/python/src"),
        },
        capture_output=True,
        text=True,
    )
    cases = ElementTree.parse(tmp_path / "report.xml").findall(".//testcase")
    not_passed = [case.get("name") for case in cases if {"failure", "error", "skipped"} & {part.tag for part in case}]
    assert not_passed in ([], [FAILS_ON_OFFICIAL_SAVERS]), run.stdout[-20_000:]
    assert len(cases) == TESTS
