"""`compose.yaml` as Compose resolves it. No container is started."""

import json
import os
import re
import subprocess

import pytest

from harness import HOST, ROOT, Gateway, PgBouncer, Postgres, Redis, program, sql, wait_until

SECRETS = {"CHECKGATE_SECRET": "s" * 64, "POSTGRES_PASSWORD": "p" * 64, "REDIS_PASSWORD": "r" * 64}


def resolve(*profiles, env=SECRETS):
    command = [program("docker-compose"), f"--env-file={os.devnull}", *(f"--profile={name}" for name in profiles)]
    return subprocess.run([*command, "config", "--format=json"], cwd=ROOT, env=env, capture_output=True, text=True)


def resolved(*profiles, env=SECRETS):
    result = resolve(*profiles, env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_stores_keep_their_data_and_are_not_published():
    found = resolved()["services"]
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
    found = resolved("two-gateways", "pgbouncer", env={**SECRETS, "DATABASE_HOST": "pgbouncer"})["services"]
    assert found["gateway"]["environment"] == found["gateway-2"]["environment"]
    assert "@pgbouncer:" in found["gateway"]["environment"]["CHECKGATE_DATABASE"]
    assert found["pgbouncer"]["healthcheck"]["test"]


def test_a_gateway_runs_on_these_settings_through_pgbouncer(start):
    """The machine's own programs stand in for the images, each with its address replaced by a loopback one."""
    project = resolved("pgbouncer", env={**SECRETS, "DATABASE_HOST": "pgbouncer"})
    found, files = project["services"], {name: config["content"] for name, config in project["configs"].items()}

    postgres = start(Postgres(password="administrator", fsync="off"))
    account = found["postgres"]["environment"]
    sql(postgres.url(), "CREATE USER {POSTGRES_USER} PASSWORD '{POSTGRES_PASSWORD}'".format(**account))
    sql(postgres.url(), "CREATE DATABASE {POSTGRES_USER} OWNER {POSTGRES_USER}".format(**account))

    _, *words = found["redis"]["command"]
    redis = start(
        Redis(**{flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)})
    )

    pooler = PgBouncer(postgres)
    environment = {
        name: value.replace("pgbouncer:5432", pooler.address).replace("redis:6379", redis.address)
        for name, value in found["gateway"]["environment"].items()
    }
    settings = files["pgbouncer"]
    for composed, local in {
        "host=postgres": f"host={HOST} port={postgres.port}",
        "listen_addr = *": f"listen_addr = {HOST}",
        "listen_port = 5432": f"listen_port = {pooler.port}",
        "/etc/pgbouncer/userlist.txt": str(pooler.write_private("userlist.txt", files["pgbouncer-users"])),
    }.items():
        assert composed in settings
        settings = settings.replace(composed, local)
    pooler.write_private("pgbouncer.ini", settings)
    pooler.is_ready = lambda: "process up" in pooler.logs
    start(pooler)

    gateway = start(Gateway(env=environment))
    path = "/v1/namespaces/shop/threads/t"
    assert gateway.http.get(path).status_code == 401
    gateway.http.headers["Authorization"] = f"Bearer {SECRETS['CHECKGATE_SECRET']}"
    wait_until(lambda: gateway.status()["mode"] == "hot", "Redis to be used")
    assert gateway.http.post(f"{path}/checkpoints", json={"values": {"n": 1}}).json()["durability"] == "hot"
    gateway.http.post(f"{path}/sync").raise_for_status()
    assert sql(postgres.url("checkgate"), "SELECT count(*) FROM checkgate.threads") == [(1,)]

    check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", (ROOT / "gateway/Dockerfile").read_text())[1])
    subprocess.run([word.replace("127.0.0.1:7411", gateway.address) for word in check], env={}, check=True)
