"""The README's first screen works as it is written, and no link between pages is broken."""

import json
import os
import re
import subprocess
import sys

from harness import ROOT, Gateway

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_readme_saves_an_agent_and_streams_it(start):
    gateway = start(Gateway())
    readme = (ROOT / "README.md").read_text().replace("http://127.0.0.1:7411", gateway.url)
    blocks = re.findall(r"```\w+\n(.*?)```", readme, re.DOTALL)
    [agent] = [block for block in blocks if "CheckgateSaver" in block]
    [commands] = [block for block in blocks if "curl" in block]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "clients/python/src"), "no_proxy": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", agent], env=environment, check=True)

    # The stream never ends by itself.
    script = 'curl() { command curl --silent --max-time 2 "$@"; echo; }\n' + commands
    lines = subprocess.check_output(["bash", "-c", script], env=environment, text=True).splitlines()
    latest, saved = map(json.loads, lines[:2])
    [snapshot] = [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]
    assert [message["content"] for message in latest["values"]["messages"]] == ["Hello", "Heard 1 so far."]
    assert (snapshot["id"], snapshot["values"]) == (saved["id"], {**latest["values"], "approved": True})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken, linked = [], set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
    assert set(PAGES) - linked <= {ROOT / "README.md"}
