"""The console's files come from the binary."""

from harness import ROOT

FOLDER = ROOT / "gateway/console"
TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def test_every_file_is_served_as_it_is_in_the_source(embedded_gateway):
    files = [path for path in FOLDER.rglob("*") if path.suffix in TYPES]
    assert files
    for path in files:
        response = embedded_gateway.http.get(f"/console/{path.relative_to(FOLDER)}")
        assert response.text == path.read_text(), path
        assert response.headers["content-type"].startswith(TYPES[path.suffix])


def test_the_page_has_a_strict_security_policy(embedded_gateway):
    policy = embedded_gateway.http.get("/console").headers["content-security-policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


def test_a_trailing_slash_leads_to_the_page(embedded_gateway):
    assert embedded_gateway.http.get("/console/", follow_redirects=True).url.path == "/console"


def test_an_unknown_file_is_not_found(embedded_gateway):
    assert embedded_gateway.http.get("/console/tsconfig.json").json()["code"] == "not_found"
