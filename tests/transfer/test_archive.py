"""An archive carries a namespace from one gateway to another, whole or not at all."""

import itertools
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gateway, bare_put, wait_until
from rest.api import put
from transfer.agent import TranscriptState, approve, build, history, make_thread, states
from transfer.commands import Side


def test_from_embedded_to_postgres_and_back(embedded, hot, tmp_path):
    make_thread(build(embedded.saver()), "delta")
    make_thread(build(embedded.saver(), TranscriptState), "transcript / ..")
    for _ in range(6):
        embedded.post("several-parts", {"noise": os.urandom(1_500_000).hex()})
    back = Side(embedded.gateway, embedded.namespace + "-back")

    assert "Exported 3 threads" in embedded.succeed("export", "--to", tmp_path / "first")
    for _ in range(2):
        assert "Imported and checked 3 threads" in hot.succeed("import", "--from", tmp_path / "first")
    hot.succeed("export", "--to", tmp_path / "second")
    back.succeed("import", "--from", tmp_path / "second")

    assert sorted(os.listdir(tmp_path)) == ["first", "second"]
    threads = embedded.threads()
    for copy in (hot, back):
        assert copy.threads() == threads
        for thread in threads:
            assert history(copy.saver(), thread) == history(embedded.saver(), thread)
    graphs = [build(side.saver(), TranscriptState) for side in (embedded, hot)]
    assert states(graphs[0], "transcript / ..") == states(graphs[1], "transcript / ..")
    assert approve(graphs[0], "transcript / ..") == approve(graphs[1], "transcript / ..")


def test_more_threads_than_a_page(embedded, hot, tmp_path):
    for first in (0, 600):
        hot.gateway.perform(hot.namespace, [bare_put(f"t{n}") for n in range(first, first + 600)])
    hot.succeed("export", "--to", tmp_path / "archive")
    embedded.succeed("import", "--from", tmp_path / "archive")
    assert embedded.threads() == {f"t{n}": 1 for n in range(1200)}


def test_no_thread_is_left_out_of_a_busy_namespace(embedded, tmp_path):
    gateway, names = embedded.gateway, [f"t{n}" for n in range(900)]
    gateway.batch(embedded.namespace, [put(name) for name in names])
    with ThreadPoolExecutor(1) as pool:
        exports = [pool.submit(embedded.succeed, "export", "--to", tmp_path / str(n)) for n in range(3)]
        # Always the threads that were changed longest ago, which a list by change would reach last.
        for step in itertools.takewhile(lambda _: not exports[-1].done(), itertools.count(0, 3)):
            gateway.batch(embedded.namespace, [put(name, f"d{step:08}") for name in names[step % 900 :][:3]])
    assert all("Exported 900 threads" in export.result() for export in exports)


@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_nothing_of_a_damaged_archive_is_imported(embedded, hot, tmp_path, damage):
    for number in range(3):
        embedded.post(f"thread-{number}", {"noise": os.urandom(200_000).hex()})
    archive = tmp_path / "archive"
    embedded.succeed("export", "--to", archive)
    data = bytearray(archive.read_bytes())
    if damage == "truncated":
        del data[-1:]
    else:
        data[-1000] ^= 1
    archive.write_bytes(data)

    assert "truncated or damaged" in hot.fail("import", "--from", archive)
    assert hot.threads() == {}


def test_a_thread_with_other_history_is_not_overwritten(embedded, hot, tmp_path):
    for thread in ("taken", "free"):
        embedded.post(thread, {"from": "archive"})
    hot.post("taken", {"from": "gateway"})
    embedded.succeed("export", "--to", tmp_path / "archive")

    errors = hot.fail("import", "--from", tmp_path / "archive")

    assert 'thread "taken"' in errors
    assert "1 thread failed" in errors
    for thread, origin in (("taken", "gateway"), ("free", "archive")):
        assert [stored.checkpoint["channel_values"] for stored in history(hot.saver(), thread)] == [{"from": origin}]


def test_an_interrupted_export_leaves_no_file(start, tmp_path):
    gateway = start(Gateway())
    Side(gateway, "default").post("thread", {"x": 1})
    gateway.freeze()
    command = [gateway.binary, "export", "--to", "archive", "--gateway", gateway.url, "--namespace", "default"]
    with subprocess.Popen(command, cwd=tmp_path, env=gateway.environment) as export:
        try:
            wait_until(lambda: os.listdir(tmp_path))
            assert "archive" not in os.listdir(tmp_path)
        finally:
            export.send_signal(signal.SIGTERM)
    assert export.returncode == 1
    assert os.listdir(tmp_path) == []
