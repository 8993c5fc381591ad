"""Writes whose checkpoint never comes are kept for an hour, and no longer."""

import subprocess

from faults.stores import found_in, sql_content
from faults.threads import NAMESPACE, latest, save
from harness import Gateway, program, wait_until


def clock_behind_by(minutes):
    """The environment of a process that runs with the wall clock set back."""
    library = subprocess.check_output([program("faketime"), "-m", "now", "printenv", "LD_PRELOAD"], text=True)
    return {"LD_PRELOAD": library.strip(), "FAKETIME": f"-{minutes}m", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def write(gateway, thread, checkpoint):
    body = {"task_id": "task", "writes": [{"channel": "note", "value": f"{thread}/{checkpoint}"}]}
    gateway.http.post(f"{NAMESPACE}/threads/{thread}/checkpoints/{checkpoint}/writes", json=body).raise_for_status()


def test_the_sweep_and_a_prune_erase_only_what_is_an_hour_old(start, database):
    def is_stored(note):
        return bool(found_in(sql_content(database), [note.encode()]))

    for minutes in (70, 50):
        with Gateway(database=database, env=clock_behind_by(minutes)) as earlier:
            write(earlier, f"bare-{minutes}", "none")
            save(earlier, "live", step=minutes)
            write(earlier, "live", f"none-{minutes}")
            assert is_stored(f"bare-{minutes}/none") and is_stored(f"live/none-{minutes}")

    gateway = start(Gateway(database=database))
    wait_until(lambda: not is_stored("bare-70/none"), "the sweep to erase the old thread")
    gateway.http.post(f"{NAMESPACE}/threads/live/prune", json={"keep_last": 5}).raise_for_status()
    assert [is_stored(note) for note in ("bare-50/none", "live/none-50", "live/none-70")] == [True, True, False]
    assert latest(gateway, "live") == {"step": 50}
