"""The manual's examples run as they are printed, and its tables agree with the binary."""

import json
import os
import re
import subprocess
import time

import jwt

from harness import ROOT, Gateway, checkgate
from rest.api import SECRET, Thread, bearer


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name, language, gateway):
    blocks = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    return [block.replace("127.0.0.1:7411", gateway.address) for block in blocks]


def test_the_rest_and_batch_examples(start, capsys, monkeypatch):
    gateway = start(Gateway())
    monkeypatch.setenv("no_proxy", "*")
    script = 'curl() { command curl --silent --fail "$@" && echo; }\n' + "".join(examples("rest.md", "sh", gateway))
    output = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    _, _, latest, taken, filtered, threads = map(json.loads, output.splitlines())
    shown, problem = map(json.loads, examples("rest.md", "json", gateway))
    assert latest == {**shown, **{key: latest[key] for key in ("id", "parent_id", "created_at")}}
    assert [item["id"] for item in filtered["items"]] == [taken["parent_id"]] == [latest["id"]]
    assert [item["latest_id"] for item in threads["items"]] == [taken["id"]]
    assert Thread(gateway, "app", "absent").get().json() == problem

    [example] = examples("batch.md", "python", gateway)
    exec(example, {})
    read, refused = sorted(capsys.readouterr().out.splitlines())
    assert taken["id"] in read
    assert "invalid_request" in refused


def test_the_token_example(start, monkeypatch):
    gateway = start(Gateway(secret=SECRET))
    monkeypatch.setenv("CHECKGATE_SECRET", SECRET)
    [example], names = examples("access.md", "python", gateway), {"jwt": jwt, "os": os, "time": time}
    exec(example, names)
    paths = [Thread(gateway, "app", name).path for name in ("job-1", "job-2")]
    assert [gateway.http.get(path, headers=bearer(names["token"])).status_code for path in paths] == [404, 403]


def test_every_flag_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `--([a-z-]+)` \| `?(.*?)`? \|", page("operations.md"), re.MULTILINE))
    real = {}
    for section in re.split(r"\n +--(?=[a-z-]+ <)", checkgate("serve", "--help").stdout)[1:]:
        default = re.search(r"\[default: (.*?)\]", section)
        real[section.split()[0]] = default[1] if default else "none"
    assert listed == real


def test_the_log_lines_are_real():
    source = "".join(path.read_text() for path in ROOT.glob("*/src/**/*.rs"))
    rows = page("operations.md").partition("| Line | Level |")[2].splitlines()[2:]
    lines = [line for row in rows for line in re.findall(r"`(.*?)`", row.split("|")[1])]
    assert lines
    assert [line for line in lines if f'"{line}' not in source] == []
