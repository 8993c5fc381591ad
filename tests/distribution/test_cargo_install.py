from harness import ROOT, Gateway
from harness.cargo import cargo


def test_cargo_installs_a_working_gateway_from_a_git_url(tmp_path, start):
    cargo("install", f"--git={ROOT.as_uri()}", f"--root={tmp_path}", "checkgate", output=tmp_path / "target")
    gateway = start(Gateway(binary=tmp_path / "bin/checkgate"))
    checkpoints = "/v1/namespaces/default/threads/installed/checkpoints"
    assert gateway.http.post(checkpoints, json={"values": {"works": True}}).status_code == 201
    assert gateway.http.get(f"{checkpoints}/latest").json()["values"] == {"works": True}
    assert gateway.http.get("/console", follow_redirects=True).is_success
