"""One named check for each promise. A history is a thread's checkpoints, oldest first."""

import collections


class Broken(AssertionError):
    def __init__(self, findings):
        self.checks = set(findings)
        super().__init__("\n".join(f"{name}: {len(found)}, such as {found[:3]}" for name, found in findings.items()))


def acknowledged_writes_are_present(ledger, histories):
    stored = {(thread, item["id"]): item for thread, history in histories.items() for item in history}
    for write in ledger.writes:
        item = stored.get((write.thread, write.id))
        if not item or _author(item) != (write.writer, write.number):
            yield write
        elif write.has_pending_write and [pending["value"] for pending in item["pending_writes"]] != [write.number]:
            yield write, item["pending_writes"]


def no_write_is_stored_twice(_, histories):
    for thread, history in histories.items():
        for author, count in collections.Counter(map(_author, history)).items():
            if count > 1:
                yield thread, author


def each_write_continues_the_last(_, histories):
    for thread, history in histories.items():
        parent, state = None, {}
        for item in history:
            writer, number = _author(item)
            state = {**state, writer: state.get(writer, 0) + 1}
            if (item["parent_id"], item["values"], number) != (parent, state, state[writer]):
                yield thread, item
                break
            parent = item["id"]


def no_read_is_stale(ledger, _):
    for read in ledger.reads:
        if any(read.saw.get(writer, 0) < number for writer, number in read.entitled_to.items()):
            yield read


def sql_holds_a_prefix(ledger, _):
    yield from ledger.holes


def no_client_saw_an_error(ledger):
    if ledger.errors:
        raise ledger.errors[0]


CHECKS = [
    acknowledged_writes_are_present,
    no_write_is_stored_twice,
    each_write_continues_the_last,
    no_read_is_stale,
    sql_holds_a_prefix,
]


def run_all(ledger, histories):
    findings = {check.__name__: found for check in CHECKS if (found := list(check(ledger, histories)))}
    if findings:
        raise Broken(findings)
    no_client_saw_an_error(ledger)
    assert ledger.writes and ledger.reads and ledger.audits, "the load did not run"


def _author(item):
    return item["metadata"]["writer"], item["metadata"]["number"]
