# Build from the repository's root: docker build --file gateway/Dockerfile .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/checkgate /usr/local/bin/

FROM debian:bookworm-slim
# The certificates are for TLS to the stores, and curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/checkgate checkgate
COPY --from=build /usr/local/bin/checkgate /usr/local/bin/
USER 10001
WORKDIR /var/lib/checkgate
ENV CHECKGATE_LISTEN=0.0.0.0:7411
EXPOSE 7411
HEALTHCHECK --interval=5s --start-period=30s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:7411/readyz"]
ENTRYPOINT ["checkgate"]
