"""Aliases for property names that a model's API rejects, such as `page[size]` and `$top`."""

import re
from functools import cached_property

from relay.core.adapt.names import sanitize_name
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.schema.compiler import iter_subschemas
from relay.schema.walk import SchemaWalker

_MAX_LENGTH = 64
_SAFE_NAME = re.compile(rf"[A-Za-z0-9_.-]{{1,{_MAX_LENGTH}}}")
# The keywords that name properties: as list items, as keys, or as both.
_KEYWORDS = ("properties", "required", "dependentRequired", "dependentSchemas")


class PropertyAliases:
    """The aliases of one input schema. No alias equals another property name, at any depth."""

    def __init__(self, schema: Json) -> None:
        self._schema = schema
        names = _list_names(schema)
        self.aliases: dict[str, str] = {}
        used_names = set(names)
        for name in names:
            if not _SAFE_NAME.fullmatch(name):
                self.aliases[name] = sanitize_name(name, _MAX_LENGTH, used_names)
                used_names.add(self.aliases[name])

    @cached_property
    def _walker(self) -> SchemaWalker:
        return SchemaWalker(self._schema)

    def apply_aliases(self, schema: Json) -> Json:
        """Return a copy of `schema`, which derives from the input schema, with aliases applied."""
        renamed: Json = jsonrpc.decode_raw(schema)
        for schema_node in list(iter_subschemas(renamed)):
            # These constrain the original names, and an alias might not match them.
            schema_node.pop("propertyNames", None)
            if isinstance(properties := schema_node.get("properties"), dict):
                for name in properties.keys() & self.aliases.keys():
                    if isinstance(subschema := properties[name], dict):
                        description = subschema.get("description", "")
                        subschema["description"] = f"{description} (Sent as `{name}`.)".strip()
            for keyword in schema_node.keys() & _KEYWORDS:
                schema_node[keyword] = self._rename_value(schema_node[keyword])
        return renamed

    def restore_names(self, arguments: Json) -> None:
        """Replace each alias in `arguments`, in place, where the schema declares its property."""
        if not self.aliases:
            return
        for _, value, declared in self._walker.walk_objects(arguments):
            originals = {
                alias: name
                for name, alias in self.aliases.items()
                if alias in value and name in declared and name not in value
            }
            if originals:
                items = [(originals.get(key, key), child) for key, child in value.items()]
                value.clear()
                value.update(items)

    def _rename_value(self, value: object) -> object:
        if isinstance(value, list):
            return [
                self.aliases.get(name, name) if isinstance(name, str) else name for name in value
            ]
        if not isinstance(value, dict):
            return value
        return {
            self.aliases.get(name, name): self._rename_value(child)
            if type(child) is list
            else child
            for name, child in value.items()
        }


def _list_names(schema: Json) -> list[str]:
    names: list[object] = []
    for schema_node in iter_subschemas(schema):
        if isinstance(properties := schema_node.get("properties"), dict):
            names += properties
        if isinstance(required := schema_node.get("required"), list):
            names += required
    return list({name: None for name in names if isinstance(name, str)})
