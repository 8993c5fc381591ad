"""Interleaved rounds, and the ratios that come of them."""

import gc
import statistics
from collections import defaultdict
from dataclasses import dataclass

from .report import Table, duration, times, verdict

CHECKGATE = "Checkgate"
MEMORY = "In memory"
POSTGRES = "PostgreSQL"
PGBOUNCER = "PgBouncer"
SQLITE = "SQLite"
VALKEY = "Valkey"


@dataclass
class Target:
    """Checkgate is to be `factor` times as fast as the fastest of `rivals`; by default, of all but the floor."""

    factor: float
    rivals: tuple[str, ...] = ()


def interleave(bench, peers, trial):
    """Gives `{row: {peer's name: [seconds in each round]}}`, from `trial(peer)`, which gives `{row: seconds}`.

    Each round starts with another peer.
    """
    results = defaultdict(lambda: {peer.name: [] for peer in peers})
    for round_number in range(bench.options.rounds):
        first = round_number % len(peers)
        for peer in peers[first:] + peers[:first]:
            gc.collect()
            for row, seconds in trial(peer).items():
                results[row][peer.name].append(seconds)
            peer.settle()
    return dict(results)


def median(rounds):
    """None for a peer that failed in any round."""
    return None if None in rounds else statistics.median(rounds)


def comparison(title, results, targets, show=duration):
    """`targets(row)` lists the row's targets."""
    names = next(iter(results.values()), ())
    table = Table(title, "Load", *names, "Speed-up (range over rounds)", "Target")
    for row, rounds in results.items():
        medians = {name: median(seconds) for name, seconds in rounds.items()}
        ratios, verdicts = zip(*(_judge(target, rounds, medians) for target in targets(row)), strict=True)
        cells = ["fails" if seconds is None else show(seconds) for seconds in medians.values()]
        table.add(row, *cells, "; ".join(ratios), "; ".join(verdicts))
    return table


def _judge(target, rounds, medians):
    rivals = target.rivals or [name for name in rounds if name not in (CHECKGATE, MEMORY)]
    best = min((name for name in rivals if medians[name] is not None), key=medians.get)
    ratio = medians[best] / medians[CHECKGATE]
    each = [theirs / ours for theirs, ours in zip(rounds[best], rounds[CHECKGATE], strict=True)]
    goal = "ahead" if target.factor == 1 else f"{target.factor}x"
    return f"{times(ratio)} {best} ({min(each):.2f}-{max(each):.2f})", verdict(goal, ratio >= target.factor)
