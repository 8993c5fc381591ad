"""Keeps the benchmark working. It judges no figure."""

import os
import subprocess
import sys
import zlib
from xml.etree import ElementTree

import pytest

from benchmark import loads, runners
from benchmark.compare import CHECKGATE, MEMORY, POSTGRES, VALKEY, Target, comparison
from benchmark.sections import SECTIONS
from benchmark.text import Prose


def test_every_section_runs_at_quick_size(tmp_path):
    chart = tmp_path / "chart.svg"
    command = [sys.executable, "-m", "benchmark", "--quick", "--chart", chart, *SECTIONS]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("\n### ") >= len(SECTIONS)
    assert CHECKGATE in "".join(ElementTree.parse(chart).getroot().itertext())


def test_the_text_compresses_no_better_than_prose():
    text = Prose()(300_000).encode()
    assert len(text) == 300_000
    assert 2 < len(text) / len(zlib.compress(text)) < 3.2


def test_the_ratio_is_against_the_fastest_peer_that_saves_and_finishes():
    rounds = {CHECKGATE: [1, 1, 1], POSTGRES: [1.5, 1.8, 9], VALKEY: [0.1, None, 0.1], MEMORY: [0.5, 0.5, 0.5]}
    table = str(comparison("Title", {"load": rounds}, lambda _: [Target(2)]))
    assert "| load | 1 s | 1.8 s | fails | 500 ms | 1.80x PostgreSQL (1.50-9.00) | 2x: **missed** |" in table


@pytest.mark.parametrize(("result", "stored"), [([1], [1]), ([1, 2], [1])], ids=["forgotten", "not stored"])
def test_a_wrong_result_stops_the_run(result, stored):
    load = loads.Load("load", "chat", [], "messages", 2, {})
    with pytest.raises(AssertionError):
        runners.check(load, {"messages": result}, {"messages": stored})
