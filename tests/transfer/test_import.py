"""Sources as they are found in use."""

import contextlib
import math
import os
import shutil
import sqlite3
import subprocess
from fractions import Fraction

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import ShallowPostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from harness import ROOT, Gateway, PgBouncer, sql, wait_until
from transfer.agent import approve, ask, build, config, history, make_thread, official_saver
from transfer.commands import Side

ENCRYPTED = EncryptedSerializer.from_pycryptodome_aes(key=b"0123456789abcdef")
PICKLING = JsonPlusSerializer(pickle_fallback=True)


def put(saver, thread, id, values, parent=None, metadata=None, v=4):
    """Stores a checkpoint whose every channel has changed, and returns its config."""
    versions = dict.fromkeys(values, saver.get_next_version(None, None))
    checkpoint = empty_checkpoint() | {"v": v, "id": id, "channel_values": values, "channel_versions": versions}
    where = {"configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": parent}}
    return saver.put(where, checkpoint, metadata or {}, versions)


def execute(source, statement):
    """Runs SQL in which `{writes}` is the table of writes."""
    if isinstance(source, str):
        sql(source, statement.format(writes="checkpoint_writes"))
    else:
        with contextlib.closing(sqlite3.connect(source, isolation_level=None)) as connection:
            connection.execute(statement.format(writes="writes"))


def test_repeating_adds_what_is_new_and_undoes_nothing(hot, source):
    with official_saver(source) as original:
        ask(build(original), "moved on", "first")
        ask(build(original), "grows", "first")
        hot.succeed("import", "--from", source)
        approve(build(hot.saver()), "moved on")
        moved_on = history(hot.saver(), "moved on")
        ask(build(original), "grows", "second")
        ask(build(original), "new", "first")

        assert "3 threads" in hot.succeed("import", "--from", source)

        assert history(hot.saver(), "moved on") == moved_on
        for thread in ("grows", "new"):
            assert history(hot.saver(), thread) == history(original, thread)


def test_an_interrupt_that_changed_since_the_last_import_is_reported(hot, source):
    with official_saver(source) as original:
        ask(build(original), "thread", "first")
        hot.succeed("import", "--from", source)
        build(original).invoke(Command(resume="yes"), config("thread"))

        assert 'thread "thread": its pending interrupt differs' in hot.fail("import", "--from", source)

        hot.saver().delete_thread("thread")
        hot.succeed("import", "--from", source)
        assert history(hot.saver(), "thread") == history(original, "thread")


MANY = {"seed": 2} | {f"T{n}": 2 for n in range(1, 1201)}


@pytest.fixture
def many_threads(postgres):
    source = postgres.create_database()
    with official_saver(source) as original:
        put(original, "seed", "1", {"list": [1]})
        put(original, "seed", "2", {"list": [2]}, parent="1")
    for table, columns in (
        ("checkpoints", "checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"),
        ("checkpoint_blobs", "channel, version, type, blob"),
    ):
        sql(source, f"INSERT INTO {table} SELECT 'T' || n, '', {columns} FROM {table}, generate_series(1, 1200) n")
    return source


def test_many_threads_behind_pgbouncer_with_a_read_only_role(hot, postgres, start, many_threads):
    sql(many_threads, f"ALTER DATABASE {many_threads.rsplit('/', 1)[1]} SET default_transaction_read_only = on")
    pooled = start(PgBouncer(postgres)).route(many_threads).replace("postgres://", "postgresql+psycopg://")

    assert "1,201 threads with 2,402 checkpoints" in hot.succeed("import", "--from", pooled)

    assert hot.threads() == MANY
    assert hot.saver().get_tuple(config("T1200")).checkpoint["channel_values"] == {"list": [2]}


@pytest.mark.parametrize("victim", ["gateway", "import"])
def test_a_kill_halfway_loses_nothing(start, many_threads, victim):
    side = Side(start(Gateway()), "default")
    # Reading this one thread waits for a lock that the test holds.
    sql(
        many_threads,
        """ALTER TABLE checkpoint_blobs RENAME TO blobs;
           CREATE VIEW checkpoint_blobs AS SELECT * FROM blobs
           WHERE thread_id <> 'T999' OR pg_advisory_xact_lock_shared(1) IS NOT NULL""",
    )
    arguments = ["import", "--from", many_threads]
    command = [side.gateway.binary, *arguments, "--gateway", side.gateway.url, "--namespace", side.namespace]
    with psycopg.connect(many_threads) as lock:
        lock.execute("SELECT pg_advisory_xact_lock(1)")
        first = start(subprocess.Popen(command, env=side.gateway.environment))
        wait_until(side.threads, "a part to be imported")
        assert "T999" not in side.threads()
        (first if victim == "import" else side.gateway).kill()

    if victim == "import":
        assert "1,201 threads with 2,402 checkpoints" in side.succeed(*arguments)
    else:
        side.gateway.start()
        assert first.wait(120) == 0
    assert side.threads() == MANY
    assert side.saver().get_tuple(config("T999")).checkpoint["channel_values"] == {"list": [2]}


@pytest.mark.parametrize("application", ["closed", "running", "crashed"])
def test_a_sqlite_file_is_left_as_it_was(embedded, tmp_path, application):
    folder = tmp_path / "with ? and % and spaces"
    folder.mkdir()
    with contextlib.ExitStack() as running:
        original = running.enter_context(official_saver(folder / "agent.db"))
        ask(build(original), "thread", "hello")
        expected = history(original, "thread")
        if application == "crashed":
            folder = shutil.copytree(folder, tmp_path / "crashed")
        if application != "running":
            running.close()
        names = sorted(os.listdir(folder))
        assert ("agent.db-wal" in names) == (application != "closed")
        # The -shm file holds no data: every reader registers in it.
        data = [folder / name for name in names if not name.endswith("-shm")]
        before = [(path.stat().st_mtime_ns, path.stat().st_size) for path in data]

        embedded.succeed("import", "--from", folder / "agent.db")

        assert sorted(os.listdir(folder)) == names
        assert [(path.stat().st_mtime_ns, path.stat().st_size) for path in data] == before
    assert history(embedded.saver(), "thread") == expected


def test_an_old_schema_with_an_old_checkpoint_keeps_its_sends(embedded, source):
    with official_saver(source) as original:
        parent = put(original, "thread", "1", {"x": [1]}, v=1)
        original.put_writes(parent, [("x", [2]), ("__pregel_tasks", "send")], "task")
        put(original, "thread", "2", {"x": [2]}, parent="1", v=1)
    execute(source, "ALTER TABLE {writes} DROP COLUMN task_path")

    embedded.succeed("import", "--from", source)

    first, second = history(embedded.saver(), "thread")
    assert first.pending_writes == [("task", "x", [2]), ("task", "__pregel_tasks", "send")]
    assert second.checkpoint["channel_values"] == {"x": [2], "__pregel_tasks": ["send"]}


def test_a_child_that_sorts_below_its_parent(side, source):
    with official_saver(source) as original:
        original.put_writes(put(original, "thread", "5", {"x": [5]}), [("log", "from 5")], "task")
        original.put_writes(put(original, "thread", "3", {"x": [3]}, parent="5"), [("log", "from 3")], "task")
        put(original, "thread", "7", {"x": [7]}, parent="3")
        put(original, "thread", "4", {"x": [4]}, parent="7")

        side.succeed("import", "--from", source)

        assert history(side.saver(), "thread") == history(original, "thread")
        assert side.saver().get_tuple(config("thread")) == original.get_tuple(config("thread"))
    replay = side.saver().get_delta_channel_history(config=config("thread"), channels=["log"])
    assert [value for *_, value in replay["log"]["writes"]] == ["from 5", "from 3"]


def test_the_remains_of_a_cleanup_stay_behind(embedded, source):
    with official_saver(source) as original:
        for thread in ("kept", "erased"):
            original.put_writes(put(original, thread, "1", {"x": [1]}), [("x", [2])], "task")
        original.put_writes(put(original, "kept", "2", {"x": [2]}, parent="1"), [("x", [3])], "task")
        execute(source, "DELETE FROM checkpoints WHERE checkpoint_id = '1'")

        assert "Left out 2 writes" in embedded.succeed("import", "--from", source)

        assert history(embedded.saver(), "kept") == history(original, "kept")
    assert embedded.threads() == {"kept": 1}


def test_inline_values_keep_their_types(embedded, postgres):
    source = postgres.create_database()
    values = {"none": None, "flag": True, "big": 2**70, "whole": 1.0, "text": 'a "b"\n', "bytes": b"\0"}
    with official_saver(source) as original:
        put(original, "thread", "1", values, metadata={"note": {"lc": 1, "type": "secret", "id": ["HOME"]}})
        embedded.succeed("import", "--from", source)
        assert history(embedded.saver(), "thread") == history(original, "thread")
    imported = embedded.saver().get_tuple(config("thread")).checkpoint["channel_values"]
    assert {name: type(value) for name, value in imported.items()} == {n: type(v) for n, v in values.items()}


def test_odd_metadata_and_large_values_from_sqlite(embedded, tmp_path):
    large = os.urandom(20_000_000)
    with official_saver(tmp_path / "agent.db") as original:
        put(original, "..", "1", {}, metadata={"score": math.nan, "range": [-math.inf, 1], "note": '\\"NaN'})
        put(original, "old", "1", {"file": large}, metadata={"step": 1, "writes": {"node": "x" * 2_000_000}})

    embedded.succeed("import", "--from", tmp_path / "agent.db")

    metadata = embedded.saver().get_tuple(config("..")).metadata
    assert math.isnan(metadata.pop("score"))
    assert metadata == {"range": [-math.inf, 1], "note": '\\"NaN'}
    old = embedded.saver().get_tuple(config("old"))
    assert (old.metadata, old.checkpoint["channel_values"]) == ({"step": 1}, {"file": large})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_shallow_saver(embedded, postgres):
    source = postgres.create_database()
    with official_saver(source, ShallowPostgresSaver) as original:
        graph = build(original)
        graph.update_state(config("thread"), {"draft": "shallow"}, as_node="research")
        graph.invoke(None, config("thread"), durability="sync")
    embedded.succeed("import", "--from", source)
    assert approve(build(embedded.saver()), "thread")["messages"][-1].content == "shallow (checked): yes, quite"


def test_encrypted_and_pickled_values_pass_through_from_postgres(embedded, postgres):
    source = postgres.create_database()
    with official_saver(source, serde=PICKLING) as original:
        put(original, "pickled", "1", {"x": Fraction(1, 3)})
    with official_saver(source, serde=ENCRYPTED) as original:
        make_thread(build(original), "encrypted")
        embedded.succeed("import", "--from", source)
        assert history(embedded.saver(serde=ENCRYPTED), "encrypted") == history(original, "encrypted")
    pickled = embedded.saver(serde=PICKLING).get_tuple(config("pickled"))
    assert pickled.checkpoint["channel_values"] == {"x": Fraction(1, 3)}


def test_each_thread_that_cannot_move_is_named_and_the_rest_do(embedded, tmp_path):
    source = tmp_path / "agent.db"
    for thread, serde in (("encrypted", ENCRYPTED), ("pickled", PICKLING)):
        with official_saver(source, serde=serde) as original:
            put(original, thread, "1", {"x": Fraction(1, 3) if thread == "pickled" else 1})
    with official_saver(source) as original:
        for thread in ("", "damaged", "fine"):
            put(original, thread, "1", {"x": 1})
        put(original, "refused", "1" * 2000, {"x": 1})
    execute(source, "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 20) WHERE thread_id = 'damaged'")

    errors = embedded.fail("import", "--from", source)

    assert 'thread "encrypted": checkpoint "1": it is encrypted as a whole' in errors
    assert 'thread "pickled": checkpoint "1": it is pickled as a whole' in errors
    assert 'thread "damaged": checkpoint "1": it does not decode' in errors
    assert 'thread "": checkpoint "1": thread_id must not be empty' in errors
    assert 'thread "refused": the size of' in errors
    assert "5 threads failed" in errors
    assert embedded.threads() == {"fine": 1}


def test_a_token_is_sent_and_a_missing_one_explained(start, tmp_path):
    secret = "s" * 32
    guarded = Side(start(Gateway(secret=secret)), "default")
    with official_saver(tmp_path / "agent.db") as original:
        put(original, "thread", "1", {"x": 1})
    assert "token" in guarded.fail("import", "--from", tmp_path / "agent.db")
    guarded.succeed("import", "--from", tmp_path / "agent.db", "--token", secret)
    assert guarded.threads() == {"thread": 1}


def test_the_documented_way_to_move_an_encrypted_sqlite_file(embedded, tmp_path):
    recipe = {}
    exec((ROOT / "docs/migration.md").read_text().split("```python")[1].split("```")[0], recipe)
    with official_saver(tmp_path / "agent.db", serde=ENCRYPTED) as original:
        make_thread(build(original), "thread")
        moved = embedded.saver(serde=ENCRYPTED)
        recipe["copy_thread"](original, moved, "thread")
        assert history(moved, "thread") == history(original, "thread")
        assert approve(build(moved), "thread") == approve(build(original), "thread")
