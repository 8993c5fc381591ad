"""Whole graphs, beside other savers."""

import statistics
import time

import redis

from harness import Gateway, Valkey

from .. import chart, loads
from ..compare import PGBOUNCER, POSTGRES, VALKEY, Target, comparison, interleave
from ..peers import CheckgatePeer, MemoryPeer, PostgresPeer, SqlitePeer, ValkeyPeer, every_peer
from ..relay import Relay
from ..report import duration
from ..runners import Node, run_async, run_sync

LINK_SECONDS = 0.002


def _three_loads(bench):
    every = [loads.support(bench), loads.fan_out(bench), loads.chat(bench)]
    return [load for load in every if bench.options.only in load.name]


def _race(bench, peers, chosen, run=run_async):
    results = {}
    for load in chosen:
        results |= interleave(bench, peers, lambda peer, load=load: {load.name: run(bench, peer, load)})
    return results


def _twice(_row):
    return [Target(2)]


def _official_peers(bench):
    return [CheckgatePeer(bench.gateway), PostgresPeer(bench.postgres.create_database()), MemoryPeer()]


def graphs(bench):
    """three graph loads through the async Python API, beside every peer; draws the chart"""
    results = _race(bench, every_peer(bench), _three_loads(bench))
    if bench.options.chart:
        bench.options.chart.write_text(chart.draw(results))
    chat_targets = [Target(2, (POSTGRES, PGBOUNCER)), Target(1, (VALKEY,))]
    yield comparison("Graphs, async Python", results, lambda row: chat_targets if "chat" in row else [Target(2)])


def sync(bench):
    """the same loads through the sync Python API"""
    yield comparison("Graphs, sync Python", _race(bench, _official_peers(bench), _three_loads(bench), run_sync), _twice)


def typescript(bench):
    """the same loads through the TypeScript saver"""
    peers = _official_peers(bench)
    # The official savers of the two languages number their migrations differently, so Node sets up its own database.
    peers[1].url = bench.postgres.create_database()
    nodes = {peer: bench.start(Node(peer)) for peer in peers}
    results = _race(bench, peers, _three_loads(bench), lambda _, peer, load: nodes[peer].run(load))
    yield comparison("Graphs, TypeScript", results, _twice)


def embedded(bench):
    """the first load with no Redis or PostgreSQL, beside the official SQLite saver"""
    peers = [CheckgatePeer(bench.start(Gateway())), SqlitePeer()]
    yield comparison("Embedded mode", _race(bench, peers, [loads.support(bench)]), _twice)


def links(bench):
    """the first load with 2 ms of round trip on every link"""
    postgres, hot, valkey = (
        bench.start(Relay(server, LINK_SECONDS)) for server in (bench.postgres, bench.redis, bench.start(Valkey()))
    )
    database = postgres.route(bench.postgres.create_database())
    gateway = bench.start(Gateway(database=database, redis=hot.route(bench.redis.url)))
    peers = [
        CheckgatePeer(gateway, url=bench.start(Relay(gateway, LINK_SECONDS)).route(gateway.url)),
        PostgresPeer(postgres.route(bench.postgres.create_database())),
        ValkeyPeer(valkey.route(valkey.server.url)),
        MemoryPeer(),
    ]
    added = _round_trip(valkey.route(valkey.server.url)) - _round_trip(valkey.server.url)
    title = f"With {duration(added)} of round trip added to every link"
    yield comparison(title, _race(bench, peers, [loads.support(bench)]), _twice)


def _round_trip(url):
    samples = []
    with redis.Redis.from_url(url) as client:
        for _ in range(50):
            started = time.perf_counter()
            client.ping()
            samples.append(time.perf_counter() - started)
    return statistics.median(samples)
