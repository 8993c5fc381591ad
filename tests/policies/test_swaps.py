"""Swaps under load, across replicas, and from the watched folder."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gateway, checkgate, sql, wait_until
from policies.modules import Tenant, answering, counted, digest, shipped

#: Several looks at the folder.
SETTLE_SECONDS = 0.5


@contextlib.contextmanager
def under_load(*tenants):
    """Writes through each tenant without pause, and checks afterwards that every write was taken and kept."""
    stop = threading.Event()

    def write(tenant, thread):
        for count in itertools.count(1):
            tenant.durability(thread)
            if stop.is_set():
                return tenant, thread, count

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, tenant, f"load-{number}") for number, tenant in enumerate(tenants * 2)]
        try:
            yield
        finally:
            stop.set()
    for tenant, thread, count in (writer.result() for writer in writers):
        assert tenant.json("GET", f"threads/{thread}")["checkpoints"] == count


@pytest.fixture
def watching(start, tmp_path, namespace):
    return Tenant(start(Gateway("--policies", tmp_path)), namespace)


def wait_for(tenant, module):
    wait_until(lambda: tenant.policy()["digest"] == digest(module), "the file to be installed")


def test_swaps_reach_every_replica_and_fail_no_request(start, postgres, redis, tmp_path, namespace):
    stores = {"database": postgres.create_database(), "redis": redis.url}
    first = Tenant(start(Gateway("--policies", tmp_path, **stores)), namespace)
    second = Tenant(start(Gateway(**stores)), namespace)
    swaps = [
        (lambda: first.install(shipped("strict")), "durable"),
        (lambda: (tmp_path / f"{namespace}.wasm").write_bytes(shipped("adaptive")), "hot"),
        (second.roll_back, "durable"),
        (lambda: first.json("DELETE", "policy"), "hot"),
        (lambda: second.configure(consistency="write-through"), "durable"),
    ]
    with under_load(first, second):
        for swap, expected in swaps:
            swap()
            wait_until(lambda want=expected: first.durability() == second.durability() == want, "both to follow")
    assert counted(first.gateway, "failures") == counted(second.gateway, "failures") == 0

    first.json("PUT", "guard", json={"schema": {"properties": {"n": {"type": "string"}}}})
    wait_until(lambda: second.post(n=time.time()).status_code == 422, "the guard to reach the other replica")


def test_a_half_written_file_is_not_installed(watching, tmp_path):
    module = shipped("strict")
    with (tmp_path / f"{watching.name}.wasm").open("wb", buffering=0) as file:
        file.write(module[:-1000])
        wait_until(lambda: "a policy file was not installed" in watching.gateway.logs, "the part to be refused")
        assert watching.policy()["versions"] == []
        file.write(module[-1000:])
    wait_for(watching, module)


def test_a_restart_undoes_no_later_upload_but_takes_a_changed_file(watching, tmp_path):
    file = tmp_path / f"{watching.name}.wasm"
    dropped, uploaded, changed = (answering({"reject": reason}) for reason in ("dropped", "uploaded", "changed"))
    file.write_bytes(dropped)
    wait_for(watching, dropped)
    watching.install(uploaded)
    watching.json("PUT", "guard", json={"linear": True})

    file.touch()
    watching.gateway.restart()
    assert "uploaded" in watching.post().text
    file.touch()
    time.sleep(SETTLE_SECONDS)
    assert "uploaded" in watching.post().text

    watching.gateway.stop()
    file.write_bytes(changed)
    watching.gateway.start()
    assert "changed" in watching.post().text
    assert watching.json("GET", "guard")["linear"]


def test_a_file_that_is_put_back_is_installed_again(watching, tmp_path):
    file, module = tmp_path / f"{watching.name}.wasm", answering({})
    file.write_bytes(module)
    wait_for(watching, module)
    file.unlink()
    time.sleep(SETTLE_SECONDS)
    assert watching.policy()["digest"] == digest(module)
    watching.json("DELETE", "policy")
    file.write_bytes(module)
    wait_for(watching, module)


def test_links_are_followed_and_other_files_do_no_harm(watching, tmp_path):
    for name in "Not A Namespace.wasm", f".{watching.name}.wasm", f"{watching.name}.wasm.tmp":
        (tmp_path / name).write_bytes(answering({"reject": name}))
    (tmp_path / "folder.wasm").mkdir()
    (tmp_path / "target").write_bytes(answering({}))
    (tmp_path / f"{watching.name}.wasm").symlink_to("target")
    wait_for(watching, answering({}))
    assert len(watching.policy()["versions"]) == 1
    wait_until(lambda: "Not A Namespace.wasm" in watching.gateway.logs, "the bad name to be logged")


def test_a_missing_folder_stops_the_start(tmp_path):
    result = checkgate("serve", "--listen", "127.0.0.1:0", "--policies", "absent", cwd=tmp_path)
    assert result.returncode == 1
    assert "cannot read the policy folder absent" in result.stderr


def test_a_stored_module_that_does_not_load_writes_through_until_it_is_replaced(start, postgres, redis, namespace):
    tenant = Tenant(start(Gateway(database=postgres.create_database(), redis=redis.url)), namespace)
    tenant.install(answering({}))
    tenant.gateway.stop()
    sql(tenant.gateway.database, "DELETE FROM checkgate.modules")
    tenant.gateway.start()
    assert tenant.durability() == "durable"
    assert counted(tenant.gateway, "failures", cause="unloadable") == 1
    tenant.install(answering({}))
    assert tenant.durability() == "hot"
