"""Adapts tool definitions to a client. One malformed tool makes it reject the entire list."""

from typing import Any, Literal

from msgspec import Struct

from relay.config.client_profile import ClientProfile
from relay.core.adapt.keywords import matches_type, remove_malformed_keywords
from relay.core.adapt.property_names import PropertyAliases
from relay.core.adapt.simplified_schema import simplify_schema
from relay.protocol.constants import MODERN_VERSION
from relay.protocol.jsonrpc import Json
from relay.schema import compiler


class _ToolAnnotations(Struct, rename="camel"):
    title: str = ""
    read_only_hint: bool = False
    destructive_hint: bool = False
    idempotent_hint: bool = False
    open_world_hint: bool = False


class _ToolIcon(Struct, rename="camel"):
    src: str
    mime_type: str = ""
    sizes: list[str] = []
    theme: Literal["light", "dark"] = "light"


class _ToolExecution(Struct, rename="camel"):
    task_support: Literal["required", "optional", "forbidden"] = "forbidden"


class _RootSchema(Struct, rename={"draft": "$schema"}):
    type: Literal["object"]
    properties: dict[str, Json] = {}
    required: list[str] = []
    draft: str = ""


_OPTIONAL_FIELD_TYPES: dict[str, Any] = {
    "title": str,
    "description": str,
    "annotations": _ToolAnnotations,
    "icons": list[_ToolIcon],
    "execution": _ToolExecution,
    "_meta": dict,
}


def adapt_tool(definition: Json, profile: ClientProfile, protocol: str) -> tuple[Json, list[str]]:
    """Return the definition to publish and a list of repairs; `definition` itself if none.

    A published schema may be less strict than the original, against which calls are validated.
    """
    repairs: list[str] = []
    adapted = dict(definition)
    for key, value in definition.items():
        if key in _OPTIONAL_FIELD_TYPES and not matches_type(value, _OPTIONAL_FIELD_TYPES[key]):
            del adapted[key]
            repairs.append(f"removed malformed values in `{key}`")
            if key == "annotations" and isinstance(value, dict):
                adapted[key] = {
                    name: hint
                    for name, hint in value.items()
                    if matches_type({name: hint}, _ToolAnnotations)
                }
    schema = remove_malformed_keywords(definition["inputSchema"], repairs)
    if profile.needs_simplified_schemas:
        schema = simplify_schema(schema, repairs)
    if (
        profile.safe_property_names
        and (property_aliases := PropertyAliases(definition["inputSchema"])).aliases
    ):
        schema = property_aliases.apply_aliases(schema)
        repairs += (
            f"listed the property {name} as {alias}"
            for name, alias in property_aliases.aliases.items()
        )
    adapted["inputSchema"] = _repair_root_schema(schema, "inputSchema", repairs)
    if is_output_schema_published(definition, profile, protocol):
        if (output_schema := definition["outputSchema"]).get("type") == "object":
            adapted["outputSchema"] = _repair_root_schema(output_schema, "outputSchema", repairs)
    elif "outputSchema" in definition:
        del adapted["outputSchema"]
        repairs.append(
            "removed `outputSchema`, so that a result can be truncated or moved into text"
            if profile.has_content_limits
            else "removed an `outputSchema` that is not a valid schema for an object"
        )
    return (adapted, repairs) if repairs else (definition, repairs)


def is_output_schema_published(definition: Json, profile: ClientProfile, protocol: str) -> bool:
    """Whether the published tool has an `outputSchema`, which clients enforce on results."""
    if profile.has_content_limits or not isinstance(schema := definition.get("outputSchema"), dict):
        return False
    return (
        protocol >= MODERN_VERSION or schema.get("type") == "object"
    ) and compiler.is_valid_schema(schema)


def _repair_root_schema(schema: Json, key: str, repairs: list[str]) -> Json:
    """The SDKs validate only the top level of a schema."""
    if matches_type(schema, _RootSchema):
        return schema
    repaired = {**schema, "type": "object"}
    if schema.get("type") != "object":
        repairs.append(f"set the type of `{key}` to object")
    for keyword, expected_type in (("properties", dict), ("required", list[str]), ("$schema", str)):
        if keyword in schema and not matches_type(schema[keyword], expected_type):
            del repaired[keyword]
            repairs.append(f"removed the malformed `{keyword}` of `{key}`")
    properties = repaired.get("properties", {})
    if not all(isinstance(subschema, dict) for subschema in properties.values()):
        repaired["properties"] = {
            name: subschema
            if isinstance(subschema, dict)
            else {"not": {}}
            if subschema is False
            else {}
            for name, subschema in properties.items()
        }
        repairs.append(f"converted every property of `{key}` to an object")
    return repaired
