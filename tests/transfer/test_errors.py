"""A mistake on the command line gets a message that names it, with no password in it."""

import contextlib
import sqlite3

from harness import checkgate, free_port, sql
from transfer.agent import official_saver


def test_sources_that_are_not_sources(embedded, postgres, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE users (name)")
    moved = postgres.create_database()
    with official_saver(moved):
        sql(moved, "ALTER SCHEMA public RENAME TO agents")

    for source, message in (
        (tmp_path / "missing.db", "missing.db: No such file"),
        (tmp_path / "notes.txt", "neither a SQLite database nor an archive"),
        (tmp_path / "other.db", "has no tables of a LangGraph saver"),
        (postgres.create_database(), "has no tables of a LangGraph saver"),
        (moved, "pass --schema with one of: agents"),
        (f"postgres://user:hunter2@127.0.0.1:{free_port()}/db", "cannot connect to PostgreSQL at 127.0.0.1"),
        ("mysql://user:hunter2@127.0.0.1/db", "--from takes a postgres:// URL"),
    ):
        errors = embedded.fail("import", "--from", source)
        assert message in errors
        assert "hunter2" not in errors
    assert not (tmp_path / "missing.db").exists()


def test_targets_that_are_not_targets(embedded, postgres, tmp_path):
    assert "has no threads" in embedded.fail("export", "--to", tmp_path / "archive")
    embedded.post("thread", {"x": 1})
    (tmp_path / "taken").write_text("precious")
    for target, message in (
        (tmp_path / "taken", "already exists"),
        (tmp_path / "no folder" / "archive", "cannot write in"),
        (postgres.url(), "needs --language"),
        ("sqlite://checkpoints.db", "--to takes the name of a new archive"),
    ):
        assert message in embedded.fail("export", "--to", target)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken", "precious")]


def test_no_gateway(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with official_saver(tmp_path / "agent.db"):
        result = checkgate("import", "--from", tmp_path / "agent.db", "--namespace", "a", "--gateway", url, timeout=10)
    assert result.returncode == 1
    assert url in result.stderr
