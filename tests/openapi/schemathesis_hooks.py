"""Lets schemathesis send bytes as a policy module."""

import schemathesis

schemathesis.serializer.alias("application/wasm", "application/octet-stream")
