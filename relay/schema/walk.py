"""Walks a value together with its JSON Schema, to find what is declared for each object in it."""

from collections.abc import Iterable, Iterator, KeysView
from functools import cached_property
from typing import Any

from relay.protocol.jsonrpc import Json
from relay.schema.compiler import resolve_reference
from relay.schema.issues import ValuePath

_MAX_SUBSCHEMAS = 200
_CONTAINER_TYPES = {dict, list}


class SchemaWalker:
    """Caches the resolved subschemas, so that later walks are fast."""

    def __init__(self, schema: Json) -> None:
        self._root = _SchemaPosition(schema, [schema], {})

    def walk_objects(self, value: Json) -> Iterator[tuple[ValuePath, Json, KeysView[str]]]:
        """Each object in `value`, with its path and the property names that are declared for it.

        The caller may rename the keys of an object before the walk descends into it.
        """
        return _walk_container((), value, self._root)


def _walk_container(
    path: ValuePath, container: Json | list[Any], position: "_SchemaPosition"
) -> Iterator[tuple[ValuePath, Json, KeysView[str]]]:
    children: Iterable[tuple[Any, Any]] = ()
    if isinstance(container, dict):
        yield path, container, position.properties.keys()
        children = container.items()
    elif not _CONTAINER_TYPES.isdisjoint(map(type, container)):
        children = enumerate(container)
    for key, child in children:
        if type(child) in _CONTAINER_TYPES and (child_position := position.get_child(key)).schemas:
            yield from _walk_container((*path, key), child, child_position)


class _SchemaPosition:
    """The subschemas that may apply to one value, through any reference or alternative."""

    def __init__(
        self,
        root: Json,
        schemas: list[Any],
        position_cache: dict[tuple[int, ...], "_SchemaPosition"],
    ) -> None:
        """`position_cache` is shared, so that a recursive schema has finitely many positions."""
        self._root, self._position_cache = root, position_cache
        self._children: dict[str | int | None, _SchemaPosition] = {}
        schemas_by_id: dict[int, Json] = {}
        pending = list(schemas)
        while pending and len(schemas_by_id) < _MAX_SUBSCHEMAS:
            if isinstance(schema := pending.pop(), dict) and id(schema) not in schemas_by_id:
                schemas_by_id[id(schema)] = schema
                if target := resolve_reference(root, schema.get("$ref")):
                    pending.append(target[1])
                pending += schema.get("then"), schema.get("else")
                for keyword in ("allOf", "anyOf", "oneOf"):
                    pending += _get_list(schema, keyword)
        self.schemas = list(schemas_by_id.values())

    @cached_property
    def properties(self) -> dict[str, list[Any]]:
        properties: dict[str, list[Any]] = {}
        for schema in self.schemas:
            if isinstance(declared := schema.get("properties"), dict):
                for name, subschema in declared.items():
                    properties.setdefault(name, []).append(subschema)
            for name in _get_list(schema, "required"):
                properties.setdefault(str(name), [])
        return properties

    @cached_property
    def _tuple_item_schemas(self) -> list[list[Any]]:
        item_lists = (
            _get_list(schema, "prefixItems") or _get_list(schema, "items")
            for schema in self.schemas
        )
        return [items for items in item_lists if items]

    def get_child(self, key: str | int) -> "_SchemaPosition":
        # Undeclared properties share one position, and so do the items after every tuple.
        shared_key: str | int | None = key if key in self.properties else None
        if isinstance(key, int):
            shared_key = (
                min(key, max(map(len, self._tuple_item_schemas))) if self._tuple_item_schemas else 0
            )
        if shared_key not in self._children:
            child = _SchemaPosition(
                self._root, self._find_subschemas(shared_key), self._position_cache
            )
            self._children[shared_key] = self._position_cache.setdefault(
                tuple(map(id, child.schemas)), child
            )
        return self._children[shared_key]

    def _find_subschemas(self, key: str | int | None) -> list[Any]:
        if isinstance(key, str):
            return self.properties[key]
        if key is None:
            return [schema.get("additionalProperties") for schema in self.schemas]
        tuple_items = [items[key] for items in self._tuple_item_schemas if key < len(items)]
        return [*tuple_items, *(schema.get("items") for schema in self.schemas)]


def _get_list(schema: Json, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []
