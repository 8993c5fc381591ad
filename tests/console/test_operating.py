"""An operator: watches the stores, retries a dead letter and changes a policy."""

import hashlib
import re

from playwright.sync_api import expect

from faults.stores import accept_records, refuse_records
from harness import ROOT, Gateway, Proxy, Redis


def test_charts_dead_letters_and_stores_follow_the_gateway(open_console, start, postgres):
    database, redis, link = postgres.create_database(), start(Redis()), start(Proxy(postgres))
    console = open_console(start(Gateway(database=link.route(database), redis=redis.url)))
    console.configure(flush_ms=60_000)
    console.visit("operations")
    backlog = console.region("Backlog").locator("strong")
    expect(backlog).to_have_text("0")
    for n in range(3):
        console.post("job", {"n": n})
    expect(backlog).to_have_text("3")
    expect(console.region("Sync lag").locator("strong")).to_have_text(re.compile("^[1-9]"))
    expect(console.region("Hit rate")).to_contain_text(re.compile(r"peak [1-9][\d.]*%"))

    refuse_records(database, "INSERT")
    console.gateway.http.post(f"{console.path('job')}/sync")
    letters = console.region("Dead letters")
    expect(letters.get_by_role("row").last).to_contain_text(re.compile("job3.*refused by the test"))
    accept_records(database)
    console.button("Retry now").click()
    expect(letters).to_contain_text("job is synced.")
    expect(letters.get_by_role("row")).to_have_count(0)

    link.cut()
    console.page.goto("about:blank")
    console.page.goto(f"{console.gateway.url}/console#/operations")
    expect(console.region("PostgreSQL").get_by_role("heading")).to_have_text("PostgreSQL down")
    link.restore()
    expect(console.region("PostgreSQL").get_by_role("heading")).to_have_text("PostgreSQL up")

    expect(console.region("Gateway").get_by_role("heading")).to_have_text("Gateway hot")
    redis.kill()
    expect(console.region("Gateway").get_by_role("heading")).to_have_text("Gateway direct")
    expect(console.region("Redis").get_by_role("heading")).to_have_text("Redis down")


def test_a_policy_is_uploaded_and_rolled_back(console):
    module = console.region("Module")

    def upload(file):
        console.page.get_by_label("Policy module").set_input_files(file)
        console.button("Install").click()

    def expect_active(path):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        expect(module.get_by_role("row").filter(has_text="active")).to_contain_text(digest[:12])
        assert console.gateway.http.get(f"{console.base}/policy").json()["digest"] == digest

    console.visit("policy")
    expect(module).to_contain_text("The default policy")
    strict, adaptive = (ROOT / f"policies/wasm/{name}.wasm" for name in ("strict", "adaptive"))
    for path in (strict, adaptive):
        upload(path)
        expect_active(path)
    upload({"name": "notes.wasm", "mimeType": "application/wasm", "buffer": b"not a module"})
    expect(module.locator(".notice.bad")).to_be_visible()
    expect_active(adaptive)

    console.button("Roll back to this").click()
    expect_active(strict)
    console.button("Undo the last change").click()
    expect_active(adaptive)
    console.button("Return to the default").click()
    expect(module.locator("strong")).to_have_text("The default policy")


def test_settings_and_the_guard_are_edited_and_a_refused_edit_is_kept(console):
    console.visit("policy")
    settings, guard = console.region("Settings"), console.region("State guard")
    settings.get_by_role("textbox").fill('{"flush_msec": 5}')
    console.button("Save settings").click()
    expect(settings.get_by_role("alert")).to_contain_text("flush_msec")

    guard.get_by_role("textbox").fill('{"required": ["messages"]}')
    console.button("Save state guard").click()
    expect(guard.get_by_role("textbox")).to_have_value(re.compile('"mode": "reject"'))
    expect(settings.get_by_role("textbox")).to_have_value('{"flush_msec": 5}')
    assert console.gateway.http.get(f"{console.base}/guard").json()["required"] == ["messages"]
    console.button("Remove").click()
    expect(guard.get_by_role("textbox")).to_have_value("")

    settings.get_by_role("textbox").fill('{"flush_ms": 5}')
    console.button("Save settings").click()
    expect(settings.get_by_role("alert")).to_have_text("Saved.")
    assert console.gateway.http.get(f"{console.base}/policy").json()["settings"] == {"flush_ms": 5}
