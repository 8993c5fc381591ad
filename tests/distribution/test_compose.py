"""`compose.yaml` as Compose resolves it. No container is started."""

import json
import os
import subprocess

import pytest

from harness import ROOT, program

SECRETS = {"CHECKGATE_SECRET": "s" * 64, "POSTGRES_PASSWORD": "p" * 64, "REDIS_PASSWORD": "r" * 64}


def resolve(*profiles, env=SECRETS):
    command = [program("docker-compose"), f"--env-file={os.devnull}", *(f"--profile={name}" for name in profiles)]
    return subprocess.run([*command, "config", "--format=json"], cwd=ROOT, env=env, capture_output=True, text=True)


def services(*profiles, env=SECRETS):
    result = resolve(*profiles, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def test_the_stores_keep_their_data_and_are_not_published():
    found = services()
    assert set(found) == {"gateway", "postgres", "redis"}
    for store in ("postgres", "redis"):
        assert found[store]["volumes"][0]["type"] == "volume"
        assert "ports" not in found[store]
        assert found["gateway"]["depends_on"][store]["condition"] == "service_healthy"
    command = " ".join(found["redis"]["command"])
    assert "--appendonly yes --appendfsync everysec" in command
    assert "--maxmemory-policy noeviction" in command
    assert (ROOT / found["gateway"]["build"]["dockerfile"]).is_file()


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_is_built_in(missing):
    result = resolve(env={name: value for name, value in SECRETS.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_the_profiles_add_a_second_gateway_and_pgbouncer():
    found = services("two-gateways", "pgbouncer", env={**SECRETS, "DATABASE_HOST": "pgbouncer"})
    assert found["gateway"]["environment"] == found["gateway-2"]["environment"]
    assert "@pgbouncer:" in found["gateway"]["environment"]["CHECKGATE_DATABASE"]
    assert found["pgbouncer"]["healthcheck"]["test"]
