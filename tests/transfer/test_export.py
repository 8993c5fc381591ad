"""Threads that only Checkgate can make still leave for the official PostgreSQL saver."""

from langgraph.types import Command

from harness import Gateway, PgBouncer, Redis, sql, wait_until
from rest.api import put
from transfer.agent import TranscriptState, approve, ask, build, config, history, make_thread, official_saver, states
from transfer.commands import Side


def test_a_transcript_leaves_as_a_list(hot, postgres, start):
    target = postgres.create_database()
    graph = build(hot.saver(), TranscriptState)
    make_thread(graph, "thread")
    assert type(hot.saver().get_tuple(config("thread")).checkpoint["channel_values"]["messages"]) is not list

    hot.succeed("export", "--to", start(PgBouncer(postgres)).route(target), "--language", "python")

    with official_saver(target) as exported:
        assert states(build(exported, TranscriptState), "thread") == states(graph, "thread")
        assert approve(build(exported, TranscriptState), "thread") == approve(graph, "thread")


def test_the_official_prune_understands_exported_delta_channels(embedded, postgres):
    target = postgres.create_database()
    graph = build(embedded.saver())
    make_thread(graph, "thread")
    embedded.succeed("export", "--to", target, "--language", "python")
    marked = "SELECT DISTINCT key FROM checkpoints, jsonb_each(checkpoint -> 'channel_values') ORDER BY 1"
    assert sql(target, marked) == [("approved",), ("log",)]
    assert sql(target, "SELECT 1 FROM checkpoint_blobs WHERE channel = 'approved'") == []
    with official_saver(target) as exported:
        exported.prune(["thread"])
        assert approve(build(exported), "thread") == approve(graph, "thread")


def test_going_back_to_the_original_database(hot, postgres):
    database = postgres.create_database()
    with official_saver(database) as original:
        for thread in ("finished", "asked again"):
            ask(build(original), thread, "hello")
        hot.succeed("import", "--from", database)
        approve(build(hot.saver()), "finished")
        build(hot.saver()).invoke(Command(resume="yes"), config("asked again"))

        for _ in range(2):
            hot.succeed("export", "--to", database, "--language", "python")
            for thread in ("finished", "asked again"):
                assert history(original, thread) == history(hot.saver(), thread)
        assert build(original).invoke(Command(resume="quite"), config("asked again"))["answer"] == "yes, quite"


def test_posted_values_stay_plain_data_and_forks_stay_apart(embedded, postgres):
    target = postgres.create_database()
    lookalike = {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "AIMessage"], "kwargs": {}}
    first = embedded.post("thread", {"draft": "first", "attachment": lookalike, "big": [2**70]})
    for draft in ("left", "right"):
        embedded.post("thread", {"draft": draft}, parent_id=first, metadata={"note": "a\0b \\u0000"})

    embedded.succeed("export", "--to", target, "--language", "python")

    with official_saver(target) as exported:
        tuples = history(exported, "thread")
        assert [stored.checkpoint["channel_values"] for stored in tuples] == [
            {"draft": draft, "attachment": lookalike, "big": [2**70]} for draft in ("first", "left", "right")
        ]
        assert tuples[-1].metadata["note"] == "ab \\u0000"
        assert ask(build(exported), "thread", "hello")["draft"] == "Re: hello"
    errors = embedded.fail("export", "--to", postgres.create_database(), "--language", "javascript")
    assert "has an `lc` key" in errors


def test_a_thread_of_the_other_language_is_named_and_leaves_no_rows(embedded, postgres):
    target = postgres.create_database()
    ask(build(embedded.saver()), "python", "hello")
    embedded.post("posted", {"x": 1})
    errors = embedded.fail("export", "--to", target, "--language", "javascript")
    assert 'thread "python": Python wrote it' in errors
    assert sql(target, "SELECT thread_id FROM checkpoints UNION SELECT thread_id FROM checkpoint_blobs") == [
        ("posted",)
    ]


def test_threads_that_share_a_transaction_keep_their_own_values_and_fail_alone(embedded, postgres):
    target = postgres.create_database()
    names = [f"t{n}" for n in range(250)]
    embedded.gateway.batch(embedded.namespace, [put(name, own=name) for name in [*names, "no\0text"]])
    for _ in range(2):
        errors = embedded.fail("export", "--to", target, "--language", "python")
        assert errors.startswith('thread "no\\0text"')
        assert "1 thread failed" in errors
    assert sql(target, "SELECT count(*) FROM checkpoint_blobs") == [(250,)]
    with official_saver(target) as exported:
        values = {t.config["configurable"]["thread_id"]: t.checkpoint["channel_values"] for t in exported.list(None)}
    assert values == {name: {"own": name} for name in names}


def test_a_thread_that_would_resume_from_an_older_state_is_refused(embedded, postgres):
    target = postgres.create_database()
    for checkpoint in ("9", "10"):
        embedded.post("thread", {"at": checkpoint}, id=checkpoint)
    assert 'would resume from "9"' in embedded.fail("export", "--to", target, "--language", "python")
    assert sql(target, "SELECT 1 FROM checkpoints") == []

    embedded.post("thread", {}, id="91")
    embedded.succeed("export", "--to", target, "--language", "python")
    with official_saver(target) as exported:
        assert exported.get(config("thread"))["channel_values"] == {"at": "10"}


def test_an_export_does_not_keep_cold_threads_in_redis(postgres, start):
    redis = start(Redis())
    side = Side(start(Gateway(database=postgres.create_database(), redis=redis.url)), "app")
    side.post("thread", {"x": 1})
    [key] = wait_until(lambda: [key for key in redis.client.scan_iter() if redis.client.ttl(key) > 3600], "the sync")
    redis.client.delete(key)
    side.succeed("export", "--to", postgres.create_database(), "--language", "python")
    assert 0 < redis.client.ttl(key) <= 30
