"""JSON Patch, as far as the gateway's events use it."""

from typing import Any


def patched(document: dict[str, Any], patch: list[dict[str, Any]]) -> dict[str, Any]:
    """Copies only the containers on the patch's paths, and leaves `document` as it is."""
    root = {"": document}
    copies: dict[int, Any] = {}
    for step in patch:
        *path, last = (key.replace("~1", "/").replace("~0", "~") for key in step["path"].split("/"))
        node: Any = root
        for name in path:
            key = _key_in(node, name)
            if id(node[key]) not in copies:
                node[key] = node[key].copy()
                copies[id(node[key])] = node[key]
            node = node[key]
        key = _key_in(node, last)
        if step["op"] == "remove":
            del node[key]
        elif step["op"] == "add" and isinstance(node, list):
            node.insert(key, step["value"])
        else:
            node[key] = step["value"]
    return root[""]


def _key_in(node: Any, name: str) -> Any:
    if isinstance(node, dict):
        return name
    return len(node) if name == "-" else int(name)
