"""Threads of each official saver come in with the same history, resume, and can leave again."""

import pytest

from transfer.agent import approve, build, history, make_thread, official_saver, states
from transfer.commands import node


def test_python_thread_moves_in_and_out(side, source, postgres):
    target = postgres.create_database()
    with official_saver(source) as original:
        make_thread(build(original), "thread")
        expected_history, expected_states = history(original, "thread"), states(build(original), "thread")
        writes = sum(len(stored.pending_writes) for stored in expected_history)

        output = side.succeed("import", "--from", source)
        assert f"1 thread with {len(expected_history)} checkpoints" in output
        assert f"acknowledged {writes} writes" in output
        assert "Left out" not in output
        side.succeed("export", "--to", target, "--language", "python")
        expected_end = approve(build(original), "thread")
    assert expected_end["messages"][-1].content == "forked (checked): yes, quite"
    assert expected_end["log"] == ["héllo 🌍", "b", "a", "sent", "again", "b", "a", "sent"]

    with official_saver(target) as exported:
        assert history(side.saver(), "thread") == expected_history
        exported_history = history(exported, "thread")
        if not isinstance(source, str):
            # SQLite has a delta channel's version both with its snapshot and without, which PostgreSQL cannot hold.
            for stored in exported_history:
                versions = stored.checkpoint["channel_versions"]
                if "log" in versions:
                    versions["log"] = versions["log"].removesuffix(".~00000001")
        assert exported_history == expected_history
        for saver in (side.saver(), exported):
            assert states(build(saver), "thread") == expected_states
            assert approve(build(saver), "thread") == expected_end


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_javascript_thread_moves_in_and_out(hot, kind, postgres, tmp_path):
    if kind == "postgres":
        original = {"postgres": postgres.create_database(), "schema": "My agents"}
        arguments = [original["postgres"], "--schema", original["schema"]]
    else:
        original = {"sqlite": str(tmp_path / "checkpoints.db")}
        arguments = ["sqlite://" + original["sqlite"]]
    exported = {"postgres": postgres.create_database(), "schema": "Way out"}
    node((original, "make"))

    hot.succeed("import", "--from", *arguments)
    hot.succeed("export", "--to", exported["postgres"], "--schema", exported["schema"], "--language", "javascript")

    savers = (original, hot.for_node(), exported)
    results = node(*((saver, action) for action in ("history", "states", "approve") for saver in savers))
    histories, all_states, ends = results[:3], results[3:6], results[6:]
    assert ends[0]["messages"][-1]["kwargs"]["content"] == "forked (checked): yes"
    assert ends[0]["log"] == ["héllo 🌍", "a", "sent", "again", "a", "sent"]
    assert ends[0] == ends[1] == ends[2]
    assert all_states[0] == all_states[1] == all_states[2]
    if kind == "sqlite":
        # Defaults gain the version 0, and on export the forks' shared integer versions are told apart by a fraction.
        for stored in (stored for tuples in histories for stored in tuples):
            checkpoint = stored["checkpoint"]
            for versions in (checkpoint["channel_versions"], *checkpoint["versions_seen"].values()):
                whole = {channel: int(version) for channel, version in versions.items() if version >= 1}
                versions.clear()
                versions.update(whole)
    assert histories[0] == histories[1] == histories[2]
