# Checkgate with Redis and PostgreSQL. docs/deployment.md shows how to make the three secrets in .env.
name: checkgate

x-gateway: &gateway
  build:
    context: .
    dockerfile: gateway/Dockerfile
  environment:
    CHECKGATE_SECRET: ${CHECKGATE_SECRET:?set it in .env to the output of openssl rand -hex 32}
    CHECKGATE_DATABASE: postgres://checkgate:${POSTGRES_PASSWORD}@${DATABASE_HOST:-postgres}:5432/checkgate
    CHECKGATE_REDIS: redis://:${REDIS_PASSWORD}@redis:6379
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy
    pgbouncer:
      condition: service_healthy
      required: false
  # Time to sync the backlog after SIGTERM.
  stop_grace_period: 1m
  restart: unless-stopped

services:
  gateway:
    <<: *gateway
    hostname: gateway
    ports: ["127.0.0.1:7411:7411"]

  gateway-2:
    <<: *gateway
    profiles: [two-gateways]
    hostname: gateway-2
    ports: ["127.0.0.1:7412:7411"]

  redis:
    image: redis:7.2
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - everysec
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: checkgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the image's first-run server does not listen on.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=checkgate"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # The gateways use it when DATABASE_HOST=pgbouncer.
  pgbouncer:
    profiles: [pgbouncer]
    build:
      dockerfile_inline: |
        FROM debian:bookworm-slim
        RUN apt-get update && apt-get install --yes --no-install-recommends pgbouncer postgresql-client
        USER postgres
    command: ["/usr/sbin/pgbouncer", "/etc/pgbouncer/pgbouncer.ini"]
    configs:
      - source: pgbouncer
        target: /etc/pgbouncer/pgbouncer.ini
      - source: pgbouncer-users
        target: /etc/pgbouncer/userlist.txt
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=checkgate"]
      interval: 2s
      retries: 30
    restart: unless-stopped

configs:
  pgbouncer:
    content: |
      [databases]
      checkgate = host=postgres
      [pgbouncer]
      listen_addr = *
      listen_port = 5432
      unix_socket_dir =
      auth_type = scram-sha-256
      auth_file = /etc/pgbouncer/userlist.txt
      pool_mode = transaction
      default_pool_size = 5
  pgbouncer-users:
    content: |
      "checkgate" "${POSTGRES_PASSWORD}"

volumes:
  postgres:
  redis:
