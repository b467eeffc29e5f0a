"""Validates the entries of a source's list. One invalid entry would fail a client's entire list."""

from typing import Any

from relay.core.model.tool import Tool
from relay.protocol import limits
from relay.protocol.constants import LIST_KINDS
from relay.protocol.jsonrpc import Json
from relay.util.text import truncate_text

_FIELD_TYPES: dict[str, type | tuple[type, ...]] = {
    "title": str,
    "description": str,
    "mimeType": str,
    "size": (int, float),
    "annotations": dict,
    "outputSchema": dict,
    "execution": dict,
    "_meta": dict,
    "icons": list,
    "arguments": list,
}
_ANNOTATION_TYPES: dict[str, type | tuple[type, ...]] = {
    "title": str,
    "readOnlyHint": bool,
    "destructiveHint": bool,
    "idempotentHint": bool,
    "openWorldHint": bool,
    "audience": list,
    "priority": (int, float),
    "lastModified": str,
}
_ARGUMENT_TYPES: dict[str, type | tuple[type, ...]] = {
    "title": str,
    "description": str,
    "required": bool,
}
_SCHEMA_TYPES: dict[str, type | tuple[type, ...]] = {"properties": dict, "required": list}
_MAX_ERRORS = 20
_MAX_NAME_LENGTH = 2048


class _InvalidEntryError(Exception):
    pass


def validate_definitions(kind: str, entries: list[Any]) -> tuple[dict[str, Any], list[str]]:
    """The valid entries by name (as `Tool`s, for tools), and why any others were omitted."""
    name_key = LIST_KINDS[kind][1]
    valid_entries: dict[str, Any] = {}
    errors = []
    if len(entries) > limits.MAX_TOOLS_PER_SOURCE:
        errors.append(
            f"It lists more {kind} than the limit of {limits.MAX_TOOLS_PER_SOURCE:,};"
            " the rest are omitted."
        )
    for position, entry in enumerate(entries[: limits.MAX_TOOLS_PER_SOURCE], 1):
        name = entry.get(name_key) if isinstance(entry, dict) else None
        try:
            if not isinstance(name, str) or not 0 < len(name) <= _MAX_NAME_LENGTH:
                name = f"Entry {position}"
                raise _InvalidEntryError(f"it has no valid `{name_key}`")
            if name in valid_entries:
                raise _InvalidEntryError("it is listed twice")
            valid_entries[name] = (
                _create_tool(entry) if kind == "tools" else _repair_item(entry, name)
            )
        except _InvalidEntryError as error:
            errors.append(f"{truncate_text(str(name), 80)} is omitted from the {kind}: {error}.")
    return valid_entries, errors[:_MAX_ERRORS]


def _create_tool(entry: Json) -> Tool:
    repairs: list[str] = []
    definition = _repair_common_fields(entry, repairs)
    schema = definition.get("inputSchema")
    if schema is None:
        schema = {}
    if not isinstance(schema, dict):
        raise _InvalidEntryError("its `inputSchema` is not an object")
    schema_type = schema.get("type")
    if schema_type != "object":
        if schema_type is not None and not (
            isinstance(schema_type, list) and "object" in schema_type
        ):
            raise _InvalidEntryError("its `inputSchema` does not describe an object")
        repairs.append("`inputSchema` was given the type object")
        schema = {**schema, "type": "object"}
    schema = _remove_mistyped_fields(schema, _SCHEMA_TYPES, repairs, "inputSchema.")
    if not all(isinstance(name, str) for name in schema.get("required", ())):
        repairs.append("`inputSchema.required` contained values that are not names")
        schema["required"] = [name for name in schema["required"] if isinstance(name, str)]
    definition["inputSchema"] = schema
    return Tool(definition, repairs)


def _repair_item(entry: Json, name: str) -> Json:
    definition = _repair_common_fields(entry, [])
    if not isinstance(definition.get("name"), str):
        definition["name"] = name
    if "arguments" in definition:
        definition["arguments"] = [
            _remove_mistyped_fields(argument, _ARGUMENT_TYPES, [], "")
            for argument in _filter_by_string_field(definition["arguments"], "name")
        ]
    return definition


def _repair_common_fields(entry: Json, repairs: list[str]) -> Json:
    definition = _remove_mistyped_fields(entry, _FIELD_TYPES, repairs, "")
    if "annotations" in definition:
        hints = definition["annotations"]
        definition["annotations"] = _remove_mistyped_fields(
            hints, _ANNOTATION_TYPES, repairs, "annotations."
        )
    if "icons" in definition:
        definition["icons"] = _filter_by_string_field(definition["icons"], "src")
    return definition


def _filter_by_string_field(entries: list[Any], key: str) -> list[Json]:
    return [
        entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get(key), str)
    ]


def _remove_mistyped_fields(
    value: Json, types: dict[str, type | tuple[type, ...]], repairs: list[str], path: str
) -> Json:
    """A copy without the known fields that have the wrong type."""
    valid_fields = {}
    for key, field_value in value.items():
        if isinstance(field_value, types.get(key, object)):
            valid_fields[key] = field_value
        else:
            repairs.append(f"`{path}{key}` had the wrong type and was removed")
    return valid_fields
