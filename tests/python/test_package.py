"""The package, installed as users install it, runs the example from outside the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import ROOT

PACKAGE = ROOT / "clients/python"


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def from_wheel(folder):
    pip("wheel", "--no-deps", "--no-build-isolation", f"--wheel-dir={folder}", PACKAGE)
    [wheel] = folder.glob("checkgate-*-py3-none-any.whl")
    assert "checkgate/py.typed" in zipfile.ZipFile(wheel).namelist()
    return wheel


def from_git(folder):
    return f"git+{ROOT.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_installed_package_runs_the_example(source, embedded_gateway, namespace, tmp_path):
    pip("install", "--no-deps", "--no-build-isolation", f"--target={tmp_path}/app", source(tmp_path))
    shutil.copy(PACKAGE / "examples/support_chat.py", tmp_path / "app")
    output = subprocess.check_output(
        [
            sys.executable,
            "-E",
            "support_chat.py",
            f"--url={embedded_gateway.url}",
            f"--namespace={namespace}",
            "--users=3",
        ],
        cwd=tmp_path / "app",
        text=True,
    )
    assert "3 users" in output and "12 messages" in output
