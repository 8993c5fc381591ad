"""The script that marks a thread as synced, in the orders that racing gateways can call it in."""

import struct

import pytest

from harness import ROOT, Redis

SCRIPTS = ROOT / "sync/src/tiers/redis/scripts"
FIELD = "0" * 32
MARK = bytes(24)
LENGTH = 100
TTL = 600


def frame(number):
    return bytes([number]) * LENGTH


class Log:
    def __init__(self, client, numbers, synced):
        self.client = client
        client.set(FIELD, b"".join(map(frame, numbers)))
        entry = MARK + str(synced * LENGTH).encode()
        server = client.info("replication")["master_replid"]
        client.hset("marker", mapping={"server": server, "member": 1, FIELD: entry})

    def trim(self, start, end, last, cut=0):
        """Places are counted in frames."""
        script = (SCRIPTS / "prelude.lua").read_text() + (SCRIPTS / "trim.lua").read_text()
        request = struct.pack(">II8sII24s", start * LENGTH, end * LENGTH, frame(last), cut * LENGTH, TTL, MARK)
        return self.client.eval(script, 2, "marker", FIELD, "member", request) == [1]

    def state(self):
        """Its frames, the first that is unsynced, and whether it expires."""
        entry = self.client.hget("marker", FIELD)
        unsynced = entry and int(entry.removeprefix(MARK)) // LENGTH
        return list(self.client.get(FIELD)[::LENGTH]), unsynced, self.client.ttl(FIELD) > 0


@pytest.fixture(scope="module")
def client():
    with Redis() as server:
        yield server.client


def test_a_log_is_cut_and_expires_only_once_all_of_it_is_synced(client):
    log = Log(client, [1, 2, 3, 4], synced=0)
    assert log.trim(0, 3, last=3, cut=1)
    assert log.state() == ([2, 3, 4], 2, False)
    assert not log.trim(3, 4, last=4), "the log has shifted"
    assert log.trim(2, 3, last=4)
    assert log.state() == ([2, 3, 4], None, True)


def test_later_frames_do_not_pass_over_another_gateways_cut(client):
    log = Log(client, [1, 2, 3], synced=1)
    assert not log.trim(2, 3, last=3)
    assert log.state() == ([1, 2, 3], 1, False)


def test_a_cut_is_not_made_in_a_log_that_was_promoted_since(client):
    # The caller's frames are 7 and 8. Others have synced 7, and a promotion has put a longer image in its place.
    log = Log(client, [7, 7, 7, 8], synced=3)
    assert log.trim(2, 4, last=8, cut=2)
    assert log.state() == ([7, 7, 7, 8], None, True)
