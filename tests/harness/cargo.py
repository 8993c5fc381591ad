"""Extra builds of the gateway that reuse the compiled dependencies, and leave the binary under test alone."""

import os
import subprocess

from .gateway import ROOT


def cargo(verb, *arguments, output):
    """Runs `cargo build` or `cargo install` in the release profile. The binary lands under `output`."""
    settings = ["--profile=release", "--locked", f"--config={ROOT / 'tests/unoptimised.toml'}"]
    folders = {"CARGO_BUILD_BUILD_DIR": str(ROOT / "target"), "CARGO_TARGET_DIR": str(output)}
    # `nice` keeps the compiler from starving the servers of tests that run alongside.
    subprocess.run(["nice", "cargo", verb, *settings, *arguments], cwd=ROOT, env={**os.environ, **folders}, check=True)
