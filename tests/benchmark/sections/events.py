"""Event streams: delay, size and memory."""

import asyncio
import contextlib
import json
import time

from .. import direct
from ..loads import ANSWER_CHARACTERS
from ..report import MEASURES, Table, duration, percentile, size, verdict
from ..stream import Stream

OPENING_AT_ONCE = 100
DEADLINE_SECONDS = 120


def events(bench):
    """from acknowledgement to event through another replica, a message's cost, and 10,000 open streams"""
    replica = bench.replica
    caller = bench.start(contextlib.closing(direct.Caller(bench.gateway, "default")))
    count = bench.size(10_000, 100)
    delays, patch_bytes, resident = (
        bench.run(asyncio.wait_for(measure, DEADLINE_SECONDS))
        for measure in (
            _delays(bench, caller, replica),
            _one_more_message(bench, caller, replica),
            _many_streams(bench, caller, replica, count),
        )
    )
    p99 = percentile(delays, 0.99)
    table = Table("Events, written through one gateway and read through another", *MEASURES)
    table.add("From acknowledgement to event, median", duration(percentile(delays, 0.5)), "")
    table.add("From acknowledgement to event, p99", duration(p99), verdict("under 10 ms", p99 < 0.010))
    costs_one = verdict("one message", patch_bytes < 2 * ANSWER_CHARACTERS)
    table.add(f"The event for a 401st message of {ANSWER_CHARACTERS:,} characters", size(patch_bytes), costs_one)
    table.add(
        f"Resident with {count:,} streams, each on its own thread",
        size(resident),
        verdict("under 300 MB", resident < 300e6),
    )
    yield table


def _post(caller, thread, values):
    return json.loads(caller.request("POST", f"/threads/{thread}/checkpoints", json.dumps({"values": values})))["id"]


async def _follow(replica, thread):
    stream = await Stream.open(replica, "default", thread)
    await stream.next("snapshot")
    return stream


async def _delays(bench, caller, replica):
    delays = []
    with contextlib.closing(await _follow(replica, "watched")) as stream:
        for _ in range(bench.size(1000, 10)):
            saved = _post(caller, "watched", {"state": bench.prose(2048)})
            acknowledged = time.perf_counter()
            event = await stream.next("checkpoint")
            delays.append(time.perf_counter() - acknowledged)
            assert event.data["id"] == saved
    return delays


async def _one_more_message(bench, caller, replica):
    messages = [{"type": "ai", "content": bench.prose(ANSWER_CHARACTERS)} for _ in range(401)]
    caller.call(direct.put("long", 0, {"messages": messages[:-1]}))
    with contextlib.closing(await _follow(replica, "long")) as stream:
        caller.call(direct.put("long", 1, {"messages": messages}))
        event = await stream.next("checkpoint")
    assert messages[-1]["content"] in event.text
    return len(event.text)


async def _many_streams(bench, caller, replica, count):
    """Every thread has a 2 KB state, and every stream has carried a snapshot and a checkpoint."""
    threads = [f"followed-{number}" for number in range(count)]
    streams = []
    for start in range(0, count, OPENING_AT_ONCE):
        streams += await asyncio.gather(*(_follow(replica, thread) for thread in threads[start:][:OPENING_AT_ONCE]))
    for thread, stream in zip(threads, streams, strict=True):
        saved = _post(caller, thread, {"state": bench.prose(2048)})
        assert (await stream.next("checkpoint")).data["id"] == saved
    resident = replica.resident_bytes
    for stream in streams:
        stream.close()
    return resident
