"""Policies built from source: the guide, the AssemblyScript example and the shipped ones."""

import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, checkgate, program
from policies.modules import POISON, SHIPPED, Tenant, answering, shipped

NAMES = ["default", "strict", "adaptive", "ephemeral"]


@pytest.fixture(scope="module")
def shell(tmp_path_factory, hot_gateway):
    """Runs a script as a user would, with `checkgate` and a Rust that can build for wasm32 on the PATH."""
    tools = tmp_path_factory.mktemp("bin")
    (tools / "checkgate").symlink_to(hot_gateway.binary)
    rust = Path(program("cargo", os.environ.get("WASM_RUST_BIN", ""))).parent
    environment = {
        **hot_gateway.environment,
        "PATH": os.pathsep.join([str(tools), str(rust), os.environ["PATH"]]),
        "CHECKGATE_GATEWAY": hot_gateway.url,
        # Lets the builds share their dependencies.
        "CARGO_BUILD_BUILD_DIR": str(ROOT / "policies/guests/target"),
    }

    def run(script, folder):
        result = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def ask(module, inputs):
    """The answers, and the error that ended them if there was one."""
    result = checkgate("policy", "run", module, "--input", "-", input="\n".join(map(json.dumps, inputs)))
    assert (result.returncode == 0) == (result.stderr == "")
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_the_guide_leads_from_a_new_project_to_a_swap_and_a_rollback(shell, hot_gateway, tmp_path):
    guide = (ROOT / "docs/policies.md").read_text().split("## Write your own")[1].split("\n## ")[0]
    new, build, install, configure, roll_back = re.findall(r"```sh\n(.*?)```", guide, re.S)
    shop, project = Tenant(hot_gateway, "shop"), tmp_path / "my-policy"

    def durable_threads():
        return [thread for thread in ("payment-1", "order-1") if shop.durability(thread) == "durable"]

    shell(new, tmp_path)
    assert re.search(r"```rust\n(.*?)```", guide, re.S)[1] in (project / "src/lib.rs").read_text()
    output = shell(build, project)
    assert "1 passed" in output
    assert json.loads(output.splitlines()[-1])["consistency"] == "write-through"
    assert durable_threads() == []
    for step, expected in (install, "payment-1"), (configure, "order-1"), (roll_back, "payment-1"):
        shell(step, project)
        assert durable_threads() == [expected]


def test_the_assemblyscript_project_builds_and_decides(shell, tmp_path):
    shell("checkgate policy new . --language assemblyscript; npm install --no-audit; npm run build", tmp_path)
    inputs = [
        {"thread_id": "payment-1"},
        {"thread_id": 'chat "é" \\ \0', "step": -1, "source": "input", "bytes": 1 << 40},
        {"thread_id": "é-1", "checkpoint_ns": "n" * (16 << 10), "settings": {"durable_prefix": "é-"}},
        {"settings": {"durable_prefix": 7}},
    ]
    answers, error = ask(tmp_path / "policy.wasm", inputs)
    assert [answer["consistency"] for answer in answers] == ["write-through", "write-behind", "write-through"], error
    assert "durable_prefix must be a string" in error


def test_new_overwrites_nothing(tmp_path):
    (tmp_path / "Cargo.toml").write_text("mine")
    assert "is not empty" in checkgate("policy", "new", tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_run_tells_a_rejection_from_a_failure(tmp_path):
    module = tmp_path / "policy.wat"
    module.write_bytes(answering({"reject": "closed"}, on_poison="(loop (br 0))"))
    assert ask(module, [{}]) == ([{"reject": "closed"}], "")
    assert "out of fuel" in ask(module, [{"thread_id": "x" * 300}])[1]
    assert "unknown field `thread`" in ask(module, [{"thread": "t"}])[1]


def test_bench_gives_a_time_for_each_input_until_the_policy_fails(tmp_path):
    module = tmp_path / "policy.wat"
    module.write_bytes(answering({}, on_poison="unreachable"))
    result = checkgate("policy", "bench", module, "--input", "{} {} " + json.dumps({"thread_id": POISON}))
    assert [json.loads(line)["microseconds"] > 0 for line in result.stdout.splitlines()] == [True, True]
    assert (result.returncode, "the policy failed" in result.stderr) == (1, True)


@pytest.fixture(scope="module")
def rebuilt(shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rebuilt")
    shell(f"policies/guests/build '{folder}'", ROOT)
    return folder


def samples(name):
    """Situations under each setting, and last an unknown setting, whose error lists the known ones."""
    unknown = {"settings": {"unknown": 1}}
    _, error = ask(SHIPPED / f"{name}.wasm", [unknown])
    known = re.findall(r"`(\w+)`", error.split("expected")[1])
    special = {"consistency": "write-through", "reject": "closed"}
    settings = [{}, *({key: special.get(key, 77)} for key in known)]
    sizes, backlogs = [0, 78, 1 << 20, (1 << 20) + 1], [0, 50, 5_000, 1 << 40]
    grid = itertools.product(settings, ["checkpoint", "writes", "sweep"], *[[False, True]] * 2, range(4))
    for own, op, interrupt, up, level in grid:
        load = {"backlog": backlogs[level], "lag_ms": backlogs[-level], "durable_up": up}
        yield {"settings": own, "op": op, "interrupt": interrupt, "bytes": sizes[level], "load": load}
    yield unknown


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_module_behaves_as_its_source_does(rebuilt, name):
    inputs = list(samples(name))
    answers, error = ask(SHIPPED / f"{name}.wasm", inputs)
    assert len(answers) == len(inputs) - 1
    assert (answers, error) == ask(rebuilt / f"{name}.wasm", inputs), "run policies/guests/build"


@pytest.mark.parametrize("name", NAMES)
def test_a_shipped_module_holds_no_path_of_the_machine_that_built_it(name):
    paths = re.findall(rb"[\w/.-]+\.rs", shipped(name))
    assert paths
    assert [path for path in paths if re.search(rb"/(home|root|Users|tmp|opt)/|\.cargo|\.rustup", path)] == []
