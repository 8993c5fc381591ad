post_hooks: []
# The generator knows no MessagePack.
content_type_overrides:
  application/msgpack: application/octet-stream
  application/wasm: application/octet-stream
