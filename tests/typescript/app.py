"""An application outside the checkout that has the package from `npm pack` installed."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from harness import ROOT

PACKAGE = ROOT / "clients/typescript"
MESSAGES = ["Hi", "Hello", "About price", "About stock", "About delivery", "Sent"]
THREAD = "/v1/namespaces/default/threads/chat%2F1"


def install(folder):
    def npm(*arguments, cwd):
        return subprocess.check_output(["npm", "--no-audit", "--no-fund", *arguments], cwd=cwd, text=True)

    # Packing builds, so it works on a copy: other suites are using dist/.
    source = shutil.copytree(PACKAGE, folder / "source", ignore=shutil.ignore_patterns("node_modules", "dist"))
    (source / "node_modules").symlink_to(PACKAGE / "node_modules")
    npm("pack", f"--pack-destination={folder}", cwd=source)
    [tarball] = folder.glob("checkgate-*.tgz")
    shutil.rmtree(source)

    pins = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
    wanted = ["@langchain/core", "@langchain/langgraph", "@langchain/langgraph-checkpoint", "@types/node"]
    (folder / "package.json").write_text('{"private": true}')
    npm("install", "--prefer-offline", tarball, *(f"{name}@{pins[name]}" for name in wanted), cwd=folder)
    shutil.copy(Path(__file__).with_name("agent.mjs"), folder)
    return folder


@contextlib.contextmanager
def agent(app, *arguments):
    """Runs agent.mjs to its pause. Yields a function that lets it go on, and checks its result on leaving."""
    command = ["node", "agent.mjs", *arguments]
    with subprocess.Popen(command, cwd=app, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "halfway\n"
            yield lambda: print(file=process.stdin, flush=True)
            assert process.wait(60) == 0
            assert json.loads(process.stdout.read()) == MESSAGES
        finally:
            process.kill()
