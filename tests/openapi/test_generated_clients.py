"""Clients generated from the OpenAPI document put, get and list, and their types pass a strict check."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT, program

HERE = Path(__file__).parent
DOCUMENT = ROOT / "openapi/checkgate.json"


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_python(embedded_gateway, namespace, tmp_path):
    # The generator wants an older httpx than the tests have, so it is installed apart from them.
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    run(*pip, "--target=generator", "openapi-python-client==0.29.1", cwd=tmp_path)
    generator = ["env", "PYTHONPATH=generator", sys.executable, "-m", "openapi_python_client"]
    options = ["--meta=none", "--output-path=generated", f"--config={HERE / 'python-client.yaml'}"]
    run(*generator, "generate", f"--path={DOCUMENT}", *options, "--fail-on-warning", cwd=tmp_path)
    shutil.copy(HERE / "use_python_client.py", tmp_path)
    run(program("mypy"), "--strict", "--follow-imports=silent", "use_python_client.py", cwd=tmp_path)
    assert run(sys.executable, "use_python_client.py", embedded_gateway.url, namespace, cwd=tmp_path) == "2 [2, 1]\n"


def test_typescript(embedded_gateway, namespace, tmp_path):
    tools = HERE / "node_modules"
    (tmp_path / "node_modules").symlink_to(tools)
    shutil.copy(HERE / "use-typescript-client.ts", tmp_path / "use.mts")
    run(tools / ".bin/openapi-typescript", DOCUMENT, "--output", "generated.d.ts", cwd=tmp_path)
    run(tools / ".bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "use.mts", cwd=tmp_path)
    script = f"import('./use.mjs').then((use) => use.main('{embedded_gateway.url}', '{namespace}'))"
    assert run(program("node"), "--eval", script, cwd=tmp_path) == "2 [2,1]\n"
