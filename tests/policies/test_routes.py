"""Installing, configuring and rolling back, over REST and with the command."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import checkgate
from policies.modules import answering, counted, digest, shipped


def rejecting(reason):
    return answering({"reject": reason})


def problem(response):
    return response.status_code, response.json()["code"]


def test_a_new_namespace_has_the_default_policy(tenant):
    assert tenant.policy() == {"digest": digest(shipped("default")), "default": True, "settings": {}, "versions": []}
    assert problem(tenant.request("POST", "policy/rollback")) == (404, "not_found")


def test_a_rejection_gives_422_with_its_reason_and_stores_nothing(tenant):
    module = rejecting(f"{tenant.name} is closed")
    tenant.install(module)
    response = tenant.post()
    assert problem(response) == (422, "policy_rejected")
    assert f"{tenant.name} is closed" in response.json()["detail"]
    assert not tenant.exists("t")
    assert counted(tenant.gateway, "decisions", policy=digest(module)[:12], decision="reject") == 1


def test_versions_are_kept_by_digest_and_rolled_back(tenant):
    first, second = rejecting("first"), rejecting("second")
    for module in first, second, second:
        policy = tenant.install(module)
    listed = [(version["digest"], version["bytes"], version["active"]) for version in policy["versions"]]
    assert listed == [(digest(second), len(second), True), (digest(first), len(first), False)]

    assert tenant.json("POST", "policy/rollback")["digest"] == digest(first)
    assert "first" in tenant.post().text
    assert tenant.roll_back()["default"]
    assert tenant.post().status_code == 201
    tenant.roll_back(digest=digest(second)[:8])
    assert "second" in tenant.post().text
    assert tenant.roll_back(digest=digest(shipped("default")))["default"]
    assert problem(tenant.request("POST", "policy/rollback", json={"digest": "0" * 64})) == (404, "not_found")
    assert tenant.install(first)["digest"] == digest(first)


def test_only_the_newest_versions_are_kept(tenant):
    modules = [rejecting(f"version {number}") for number in range(12)]
    for module in modules:
        policy = tenant.install(module)
    assert [version["digest"] for version in policy["versions"]] == [digest(module) for module in modules[:1:-1]]
    tenant.roll_back(digest=digest(modules[2]))
    assert "version 2" in tenant.post().text


def test_delete_returns_to_the_default_with_no_settings(tenant):
    tenant.install(shipped("ephemeral"), {"max_bytes": 1})
    assert tenant.post(text="too long").status_code == 422
    policy = tenant.json("DELETE", "policy")
    assert (policy["default"], policy["settings"], len(policy["versions"])) == (True, {}, 1)
    assert tenant.post(text="too long").status_code == 201


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (b"", "not WebAssembly"),
        (shipped("strict").replace(b"\0", b""), "--data-binary"),
        (shipped("strict")[:-100], "not a policy"),
        (b"(module)", "memory"),
        (answering({"consistancy": "write-through"}), "consistancy"),
        (answering({}).replace(b"(i64.const 2)", b"(loop (br 0)) unreachable"), "fuel"),
    ],
    ids=["empty", "sent with curl -d", "cut short", "no exports", "mistyped answer", "endless"],
)
def test_a_bad_module_is_refused_and_the_old_one_stays(tenant, module, cause):
    before = tenant.install(rejecting("the old one"))
    response = tenant.request("PUT", "policy", content=module)
    assert problem(response) == (422, "invalid_policy")
    assert cause in response.json()["detail"]
    assert tenant.policy() == before
    assert "the old one" in tenant.post().text


def test_the_size_of_a_module_and_of_settings_is_limited(tenant):
    module = answering({})
    tenant.install(module.rjust(2 << 20))
    assert problem(tenant.request("PUT", "policy", content=module.rjust((2 << 20) + 1))) == (413, "too_large")
    most = (16 << 10) - len('{"a":""}')
    tenant.install(module, {"a": "é" * (most // 2)})
    assert problem(tenant.request("PUT", "policy/settings", json={"a": "x" * (most + 1)})) == (413, "too_large")


@pytest.mark.parametrize(
    "settings",
    [{"ttl": 60}, {"flush_ms": "60"}, {"consistency": "write_through"}, {"retention_seconds": 0}, {"keep_last": -1}],
    ids=str,
)
def test_a_mistyped_setting_is_refused(tenant, settings):
    tenant.configure(ttl_seconds=60)
    response = tenant.request("PUT", "policy/settings", json=settings)
    assert problem(response) == (422, "invalid_policy")
    assert next(iter(settings)) in response.json()["detail"]
    assert tenant.json("GET", "policy/settings") == {"ttl_seconds": 60}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_are_taken_as_tools_save_them(tenant, encoding):
    text = '{\r\n  "reject": "fermé",\r\n  "ttl_seconds": 3600.0\r\n}\r\n'
    assert tenant.json("PUT", "policy/settings", content=text.encode(encoding))["settings"] == json.loads(text)
    assert "fermé" in tenant.post().json()["detail"]


def test_settings_carry_over_unless_the_new_module_refuses_them(tenant):
    tenant.configure(ttl_seconds=60)
    assert tenant.install(shipped("strict"))["settings"] == {"ttl_seconds": 60}
    tenant.install(shipped("ephemeral"), {"max_bytes": 100})
    assert "max_bytes" in tenant.request("PUT", "policy", content=shipped("strict")).json()["detail"]
    assert tenant.roll_back()["settings"] == {"ttl_seconds": 60}


def test_changes_made_at_once_are_all_kept(tenant):
    modules = [rejecting(f"rival {number}") for number in range(8)]
    with ThreadPoolExecutor(9) as pool:
        guard = pool.submit(tenant.json, "PUT", "guard", json={"linear": True})
        list(pool.map(tenant.install, modules))
    policy = tenant.policy()
    assert {version["digest"] for version in policy["versions"]} == set(map(digest, modules))
    assert f"rival {list(map(digest, modules)).index(policy['digest'])}" in tenant.post().text
    assert tenant.json("GET", "guard") == guard.result()


def test_the_guard_is_set_enforced_and_removed_apart_from_the_policy(tenant):
    assert problem(tenant.request("GET", "guard")) == (404, "not_found")
    rules = tenant.json("PUT", "guard", json={"required": ["jobs"]})
    assert rules == {"mode": "reject", "required": ["jobs"], "linear": False}
    assert problem(tenant.request("PUT", "guard", json={"schema": {"type": 7}})) == (422, "invalid_policy")
    assert problem(tenant.request("PUT", "guard", json={"require": ["jobs"]})) == (400, "invalid_request")
    tenant.configure(ttl_seconds=60)
    tenant.json("DELETE", "policy")
    assert tenant.json("GET", "guard") == rules

    assert tenant.post(jobs={"a": 1}).status_code == 201
    assert problem(tenant.post(jobs={})) == (422, "guard_violation")
    assert tenant.request("DELETE", "guard").status_code == 204
    assert tenant.post(jobs={}).status_code == 201


def test_a_guard_too_deep_to_be_read_back_is_refused(tenant):
    deep = '{"schema": {"const": ' + "[" * 125 + "]" * 125 + "}}"
    assert problem(tenant.request("PUT", "guard", content=deep)) == (413, "too_large")
    assert tenant.policy()["default"]


def test_the_command_pushes_shows_and_rolls_back(tenant, tmp_path):
    def policy(*arguments):
        return checkgate("policy", *arguments, "--namespace", tenant.name, "--gateway", tenant.gateway.url)

    (tmp_path / "settings.json").write_text('{"max_bytes": 5}', encoding="utf-16")
    assert policy("push", "ephemeral", "--settings", tmp_path / "settings.json").returncode == 0
    assert json.loads(policy("show", "--json").stdout) == tenant.policy()
    assert (tenant.policy()["digest"], tenant.policy()["settings"]) == (digest(shipped("ephemeral")), {"max_bytes": 5})

    refused = policy("push", "--settings", '{"max_byte": 5}')
    assert (refused.returncode, "unknown field `max_byte`" in refused.stderr) == (1, True)
    assert "policy     default" in policy("rollback").stdout
    assert "active" in policy("rollback", digest(shipped("ephemeral"))[:12]).stdout
