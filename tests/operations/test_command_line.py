"""Starting, asking and stopping a gateway."""

import json
import re
import signal
import subprocess

import httpx
import pytest

from harness import Gateway, checkgate, free_port, wait_until
from harness.gateway import default_binary
from rest.api import SECRET, Thread, Wrapped, send_head


def test_with_no_command_it_serves_from_the_current_folder_until_ctrl_c(tmp_path):
    environment = {"CHECKGATE_LISTEN": "127.0.0.1:0", "CHECKGATE_REDIS": "", "CHECKGATE_SECRET": ""}
    with subprocess.Popen(
        default_binary(), cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line for line in process.stderr if "listening on" in line).split()[-1]
            assert httpx.get(f"{url}/readyz", trust_env=False).is_success
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert (tmp_path / "checkgate-data").is_dir()


MISTAKES = {
    "every address with no secret": (["--listen=0.0.0.0:0"], "--secret"),
    "a port alone": (["--listen=7411"], "127.0.0.1:7411"),
    "a short secret": (["--secret=hunter2"], "32"),
    "a previous secret alone": ([f"--previous-secret={SECRET}"], "--secret"),
    "any origin": (["--cors-origin=*"], "--cors-origin"),
    "an origin with a path": (["--cors-origin=https://example.com/app"], "--cors-origin"),
}


@pytest.mark.parametrize(("flags", "hint"), MISTAKES.values(), ids=MISTAKES)
def test_a_bad_flag_gives_one_line_and_touches_nothing(tmp_path, flags, hint):
    result = checkgate(*flags, cwd=tmp_path, env={"CHECKGATE_LISTEN": "127.0.0.1:0"}, timeout=20)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert hint in line
    assert "hunter2" not in line
    assert not list(tmp_path.iterdir())


def test_a_port_in_use(embedded_gateway, tmp_path):
    [line] = checkgate("--listen", embedded_gateway.address, cwd=tmp_path, timeout=20).stderr.splitlines()
    assert "in use" in line
    assert "--listen" in line


@pytest.mark.parametrize("command", ["serve", "status", "token", "recover"])
def test_help_shows_no_secret(command):
    names = ["SECRET", "PREVIOUS_SECRET", "TOKEN", "DATABASE", "REDIS", "GATEWAY"]
    text = checkgate(command, "--help", env={f"CHECKGATE_{name}": "hunter2" for name in names}).stdout
    assert "CHECKGATE_" in text
    assert "hunter2" not in text


def test_every_flag_of_serve_has_its_variable():
    text = checkgate("serve", "--help").stdout
    flags = set(re.findall(r"^ +--([a-z-]+) <", text, re.MULTILINE))
    assert "listen" in flags
    assert {flag.upper().replace("-", "_") for flag in flags} == set(re.findall(r"\[env: CHECKGATE_(\w+)", text))


def test_status(hot_gateway):
    table = checkgate("status", "--gateway", hot_gateway.url).stdout
    assert re.search(r"mode +hot", table)
    assert re.search(r"database +postgres, up", table)
    assert json.loads(checkgate("status", "--json", "--gateway", hot_gateway.address).stdout)["redis_up"] is True


def test_status_says_what_to_fix(start):
    gateway = start(Gateway(secret=SECRET))
    assert checkgate("status", "--gateway", gateway.url, "--secret", SECRET).returncode == 0
    for url, hint in [
        (gateway.url, "--token"),
        (f"http://user:hunter2@127.0.0.1:{free_port()}", "cannot reach"),
        ("ftp://127.0.0.1", "--gateway"),
    ]:
        result = checkgate("status", "--gateway", url)
        [line] = result.stderr.splitlines()
        assert (result.returncode, hint in line, "hunter2" in line) == (1, True, False), line


def test_recover_needs_consent_and_spares_a_healthy_deployment(hot_gateway):
    assert "--accept-loss" in checkgate("recover", "--database", hot_gateway.database).stderr
    assert "nothing was given up" in checkgate("recover", "--accept-loss", "--database", hot_gateway.database).stdout


def test_a_request_under_way_is_finished_before_the_exit(start):
    thread = Thread(start(Gateway()), "app")
    body = b'{"values": {"saved": true}}'
    headers = {"Content_Length": len(body), "Expect": "100-continue"}
    with send_head(thread.gateway, "POST", f"{thread.path}/checkpoints", **headers) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        thread.gateway.process.terminate()
        wait_until(lambda: "stopping" in thread.gateway.logs, "the signal to arrive")
        connection.sendall(body)
        assert connection.recv(12) == b"HTTP/1.1 201"
    assert thread.gateway.process.wait(30) == 0
    thread.gateway.start()
    assert thread.latest()["values"] == {"saved": True}


def test_a_hangup_stops_it_in_good_order(start):
    gateway = start(Wrapped("env", "--default-signal=HUP"))
    gateway.process.send_signal(signal.SIGHUP)
    assert gateway.process.wait(30) == 0
    assert "everything synced" in gateway.logs


def test_a_hangup_is_ignored_under_nohup(start):
    thread = Thread(start(Wrapped("nohup")), "app")
    thread.gateway.process.send_signal(signal.SIGHUP)
    thread.save({})
    assert thread.gateway.is_ready()
    assert "stopping" not in thread.gateway.logs
