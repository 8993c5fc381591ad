"""Which serializer handles which `[type tag, bytes]` pair.

Values go through the user's serializer. Metadata and a checkpoint's bookkeeping do not, because filters, prune and
export have to read them even when values are encrypted.
"""

import json
from collections.abc import Mapping
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import EXT_CONSTRUCTOR_POS_ARGS, JsonPlusSerializer
from langgraph.checkpoint.serde.types import TASKS

Blob = tuple[str, bytes]

# Revives only the types that LangGraph lists as safe, whatever the user's serializer allows.
_READABLE = JsonPlusSerializer(allowed_msgpack_modules=None)


def dump_value(serde: SerializerProtocol, channel: str, value: Any) -> Blob:
    if channel == TASKS and type(serde) is JsonPlusSerializer and not serde.pickle_fallback:
        value = [_packed_send(serde, send) for send in value] if type(value) is list else _packed_send(serde, value)
    return serde.dumps_typed(value)


def _packed_send(serde: JsonPlusSerializer, send: Any) -> Any:
    """The bytes that the serializer would write, without its slow check of each `Send` against a protocol."""
    name = (type(send).__module__, type(send).__name__)
    if name != ("langgraph.types", "Send") or getattr(send, "timeout", None) is not None:
        return send
    return ormsgpack.Ext(EXT_CONSTRUCTOR_POS_ARGS, serde.dumps_typed((*name, (send.node, send.arg)))[1])


def load_value(serde: SerializerProtocol, blob: Blob) -> Any:
    tag, data = blob
    # JSON that was posted over REST. A serializer would revive objects described in it.
    return json.loads(data) if tag == "plain" else serde.loads_typed((tag, data))


def dump_readable(fields: Mapping[str, Any]) -> Blob:
    return _READABLE.dumps_typed(fields)


def load_readable(blob: Blob) -> Any:
    tag, data = blob
    return _READABLE.loads_typed(blob) if tag == "msgpack" else json.loads(data)


def dump_body(serde: SerializerProtocol, body: dict[str, Any]) -> Blob:
    # An old checkpoint's sends hold state.
    return serde.dumps_typed(body) if body.get("pending_sends") else _READABLE.dumps_typed(body)


def load_body(serde: SerializerProtocol, blob: Blob) -> Any:
    tag, data = blob
    if tag == "json":
        return json.loads(data)
    if tag == "msgpack":
        try:
            return ormsgpack.unpackb(data)
        except ormsgpack.MsgpackDecodeError:
            pass  # It holds objects.
    return load_value(serde, blob)
