"""The console on a gateway that has a secret."""

import secrets

import pytest
from playwright.sync_api import expect

from harness import Gateway, checkgate


@pytest.fixture(scope="module")
def guarded():
    with Gateway(secret=secrets.token_hex(24)) as gateway:
        yield gateway


@pytest.fixture
def console(open_console, guarded):
    console = open_console(guarded)
    console.post("job", {"n": 1})
    return console


def sign_in(console, token):
    console.page.get_by_label("Token").fill(token)
    console.page.keyboard.press("Enter")


def test_the_secret_opens_a_link_and_never_enters_a_url(console, guarded):
    console.visit(thread="job")
    for wrong, complaint in {"“quoted”": "ASCII", "wrong": "token"}.items():
        sign_in(console, wrong)
        expect(console.page.get_by_role("alert")).to_contain_text(complaint)
    sign_in(console, f" Bearer {guarded.secret} ")
    expect(console.connection).to_have_text("live")
    console.page.reload()
    console.post("job", {"n": 2})
    expect(console.rows).to_have_count(2)
    assert not [url for url in [*console.requested, console.page.url] if guarded.secret in url]

    console.button("Sign out").click()
    expect(console.page.get_by_label("Token")).to_be_visible()
    assert console.page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_token_for_one_namespace_shows_it_and_explains_the_rest(console, guarded):
    scope = ("--namespace", console.namespace, "--rights", "read")
    token = checkgate("token", *scope, env={"CHECKGATE_SECRET": guarded.secret}, check=True).stdout
    console.page.goto(f"{guarded.url}/console")
    sign_in(console, token.strip())
    console.threads.click()
    expect(console.panel.locator(".literal")).to_have_text("1")

    console.page.get_by_role("link", name="Operations").click()
    expect(console.page.get_by_role("alert")).to_contain_text("a token for every namespace")
    expect(console.region("Dead letters")).to_contain_text("None")
    console.visit(namespace="other")
    expect(console.page.get_by_role("alert")).to_contain_text(f"only for the namespace {console.namespace}")
