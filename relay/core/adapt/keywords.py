"""Removes malformed JSON Schema keywords. A single one can fail every request to a model."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.schema.compiler import APPLICATOR_KEYWORDS, SCHEMA_MAP_KEYWORDS, iter_subschemas

_TypeName = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
_Count = Annotated[float, Meta(ge=0, multiple_of=1)]
_ABSENT: Any = None
_NON_EMPTY = Meta(min_length=1)


class _SchemaKeywords(Struct, rename="camel", gc=False):
    """The type of each keyword."""

    type: _TypeName | Annotated[list[_TypeName], _NON_EMPTY] = _ABSENT
    title: str = _ABSENT
    description: str = _ABSENT
    pattern: str = _ABSENT
    format: str = _ABSENT
    content_encoding: str = _ABSENT
    content_media_type: str = _ABSENT
    draft: str = field(name="$schema", default=_ABSENT)
    identifier: str = field(name="$id", default=_ABSENT)
    reference: str = field(name="$ref", default=_ABSENT)
    comment: str = field(name="$comment", default=_ABSENT)
    minimum: float = _ABSENT
    maximum: float = _ABSENT
    exclusive_minimum: float = _ABSENT
    exclusive_maximum: float = _ABSENT
    multiple_of: Annotated[float, Meta(gt=0)] = _ABSENT
    min_length: _Count = _ABSENT
    max_length: _Count = _ABSENT
    min_items: _Count = _ABSENT
    max_items: _Count = _ABSENT
    min_contains: _Count = _ABSENT
    max_contains: _Count = _ABSENT
    min_properties: _Count = _ABSENT
    max_properties: _Count = _ABSENT
    unique_items: bool = _ABSENT
    deprecated: bool = _ABSENT
    read_only: bool = _ABSENT
    write_only: bool = _ABSENT
    required: list[str] = _ABSENT
    dependent_required: dict[str, list[str]] = _ABSENT
    enum: list[Any] = _ABSENT
    examples: list[Any] = _ABSENT
    items: "_Subschema | _SubschemaList" = _ABSENT
    additional_items: "_Subschema" = _ABSENT
    unevaluated_items: "_Subschema" = _ABSENT
    contains: "_Subschema" = _ABSENT
    additional_properties: "_Subschema" = _ABSENT
    unevaluated_properties: "_Subschema" = _ABSENT
    property_names: "_Subschema" = _ABSENT
    negation: "_Subschema" = field(name="not", default=_ABSENT)
    condition: "_Subschema" = field(name="if", default=_ABSENT)
    then: "_Subschema" = _ABSENT
    otherwise: "_Subschema" = field(name="else", default=_ABSENT)
    prefix_items: "_SubschemaList" = _ABSENT
    all_of: "_SubschemaList" = _ABSENT
    any_of: "_SubschemaList" = _ABSENT
    one_of: "_SubschemaList" = _ABSENT
    properties: "dict[str, _Subschema]" = _ABSENT
    pattern_properties: "dict[str, _Subschema]" = _ABSENT
    dependent_schemas: "dict[str, _Subschema]" = _ABSENT
    definitions: "dict[str, _Subschema]" = _ABSENT
    defs: "dict[str, _Subschema]" = field(name="$defs", default=_ABSENT)


_Subschema = _SchemaKeywords | bool
_SubschemaList = Annotated[list[_Subschema], _NON_EMPTY]


def matches_type(value: Any, expected_type: Any) -> bool:
    try:
        msgspec.convert(value, expected_type)
    except msgspec.ValidationError:
        return False
    return True


def remove_malformed_keywords(schema: Json, repairs: list[str]) -> Json:
    """Return `schema` itself if it is well-formed, otherwise a copy. Appends to `repairs`."""
    if matches_type(schema, _SchemaKeywords):
        return schema
    repaired: Json = jsonrpc.decode_raw(schema)
    malformed_keywords: dict[str, None] = {}
    for subschema in iter_subschemas(repaired):
        for keyword, value in list(subschema.items()):
            if not matches_type({keyword: _drop_subschemas(keyword, value)}, _SchemaKeywords):
                del subschema[keyword]
                malformed_keywords[keyword] = None
            elif keyword in SCHEMA_MAP_KEYWORDS or (
                keyword in APPLICATOR_KEYWORDS and isinstance(value, list)
            ):
                for key in value if keyword in SCHEMA_MAP_KEYWORDS else range(len(value)):
                    if not isinstance(value[key], dict | bool):
                        value[key] = {}
                        malformed_keywords[keyword] = None
    repairs += (f"removed malformed values in `{keyword}`" for keyword in malformed_keywords)
    return repaired


def _drop_subschemas(keyword: str, value: Any) -> Any:
    """Return a placeholder for `value` whose validity does not depend on its subschemas."""
    if keyword not in APPLICATOR_KEYWORDS and keyword not in SCHEMA_MAP_KEYWORDS:
        return value
    if isinstance(value, list):
        return [True] * len(value)
    return {} if isinstance(value, dict) else value
