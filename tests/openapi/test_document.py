"""The OpenAPI document is served, shown, and true of the gateway."""

import json
import os
import subprocess

from playwright.sync_api import expect

from harness import ROOT, Gateway, checkgate, program
from rest.api import SECRET, Thread

DOCUMENT = ROOT / "openapi/checkgate.json"


def test_the_committed_document_is_the_served_one(embedded_gateway):
    assert checkgate("openapi").stdout == DOCUMENT.read_text()
    assert embedded_gateway.http.get("/openapi.json").json() == json.loads(DOCUMENT.read_text())


def test_the_docs_explain_every_error_code():
    page = (ROOT / "docs/rest.md").read_text()
    codes = json.loads(DOCUMENT.read_text())["components"]["schemas"]["Code"]["enum"]
    assert [code for code in codes if f"| `{code}` |" not in page] == []


def test_schemathesis_finds_no_server_error_and_no_breach(start, tmp_path):
    gateway = start(Gateway(secret=SECRET))
    thread = Thread(gateway, "app")
    thread.write(thread.save({"n": 1}, id="c1"), "task", result=1)
    settings = ROOT / "tests/openapi/schemathesis.toml"
    command = [program("schemathesis"), "--config-file", settings, "run", f"{gateway.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {SECRET}"]
    environment = {**os.environ, "SCHEMATHESIS_HOOKS": str(settings.with_name("schemathesis_hooks.py"))}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-20_000:] + result.stderr
    assert "ERROR" not in gateway.logs


def test_the_docs_page_needs_no_network(embedded_gateway, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{embedded_gateway.url}/docs")
    expect(page.get_by_text("Save a checkpoint")).to_be_visible()
    assert [url for url in urls if not url.startswith((embedded_gateway.url, "data:"))] == []
