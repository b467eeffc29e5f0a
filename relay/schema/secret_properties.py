"""Finds the properties that a JSON Schema declares as secret."""

from typing import Any

from relay.protocol.jsonrpc import Json
from relay.schema.compiler import resolve_reference

_MAX_SUBSCHEMAS = 100


def find_secret_properties(root: Json) -> frozenset[str]:
    """The names of the properties, at any depth, that are a password or write-only."""
    names: set[str] = set()
    pending: list[Any] = [root]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            if isinstance(properties := node.get("properties"), dict):
                names.update(name for name in properties if _is_secret(root, properties[name]))
    return frozenset(names)


def _is_secret(root: Json, schema: Any) -> bool:
    """Follows references, alternatives and arrays, which is how optional secrets are declared."""
    pending = [schema]
    for _ in range(_MAX_SUBSCHEMAS):
        if not pending:
            break
        if isinstance(node := pending.pop(), list):
            pending += node
        elif isinstance(node, dict):
            if node.get("format") == "password" or node.get("writeOnly") is True:
                return True
            pending += (node[key] for key in ("allOf", "anyOf", "oneOf", "items") if key in node)
            if target := resolve_reference(root, node.get("$ref")):
                pending.append(target[1])
    return False
