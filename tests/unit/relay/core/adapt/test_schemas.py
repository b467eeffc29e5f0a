import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.config.client_profile import ClientProfile
from relay.core.adapt.schemas import adapt_tool
from relay.schema.compiler import iter_subschemas
from tests.support.schemas import (
    SIMPLIFYING_PROFILE,
    create_object_schema,
    json_schemas,
    json_values,
    simplify_input_schema,
)

DEFAULT_PROFILE = ClientProfile()
LEGACY, MODERN = "2025-06-18", "2026-07-28"


def create_tool(schema=None, **extra_fields):
    return {
        "name": "t",
        "inputSchema": create_object_schema() if schema is None else schema,
        **extra_fields,
    }


@pytest.mark.parametrize("profile", [DEFAULT_PROFILE, SIMPLIFYING_PROFILE])
def test_adapt_tool_valid_definition_is_unchanged(profile):
    # These fields have the same names as keywords.
    schema = create_object_schema(
        **{"$ref": {"default": {"$ref": "#"}}, "anyOf": {"enum": [{"type": "array"}]}}
    )
    definition = create_tool(
        schema, description="d", outputSchema=create_object_schema(), annotations={"x": 1}, other=1
    )
    adapted, repairs = adapt_tool(definition, profile, LEGACY)
    assert adapted is definition
    assert repairs == []


def test_adapt_tool_default_profile_preserves_schema():
    definition = create_tool(
        {**create_object_schema(a={"$ref": "#/$defs/a"}), "$defs": {"a": {}}, "anyOf": [{}]}
    )
    assert adapt_tool(definition, DEFAULT_PROFILE, LEGACY) == (definition, [])


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        (create_tool({}), create_tool({"type": "object"})),
        (create_tool(description=None, title=3, icons="x", _meta=[], execution=1), create_tool()),
        (
            create_tool(annotations={"title": None, "readOnlyHint": True}),
            create_tool(annotations={"readOnlyHint": True}),
        ),
        (
            create_tool(create_object_schema(a=True, b=False)),
            create_tool(create_object_schema(a={}, b={"not": {}})),
        ),
        (
            create_tool({"type": "object", "properties": [], "required": "a"}),
            create_tool({"type": "object"}),
        ),
        (create_tool(outputSchema={"type": "array"}), create_tool()),
        (create_tool(outputSchema=create_object_schema(a={"type": "strng"})), create_tool()),
        (create_tool(outputSchema=None), create_tool()),
    ],
)
def test_adapt_tool_malformed_definition_is_repaired(original, expected):
    adapted, repairs = adapt_tool(original, DEFAULT_PROFILE, LEGACY)
    assert adapted == expected
    assert repairs


def test_adapt_tool_modern_client_accepts_array_output_schema():
    definition = create_tool(outputSchema={"type": "array"})
    assert adapt_tool(definition, DEFAULT_PROFILE, MODERN) == (definition, [])


def test_simplify_inlined_reference_preserves_sibling_description():
    schema = {
        **create_object_schema(a={"$ref": "#/definitions/a~1b%20c", "description": "near"}),
        "definitions": {"a/b c": {"type": "number", "description": "far"}},
    }
    assert simplify_input_schema(schema) == create_object_schema(
        a={"type": "number", "description": "near"}
    )


def test_simplify_recursive_or_remote_reference_is_widened():
    schema = create_object_schema(child={"$ref": "#"}, far={"$ref": "urn:elsewhere"})
    child = {"type": "object", "description": "Shaped like the arguments"}
    assert simplify_input_schema(schema) == create_object_schema(child=child, far={})


@pytest.mark.parametrize("width", [1, 2])
def test_simplify_long_reference_chain_has_bounded_size(width):
    chain = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * width} for n in range(2000)}
    assert (
        len(
            json.dumps(
                simplify_input_schema(
                    {**create_object_schema(a={"$ref": "#/$defs/d0"}), "$defs": chain}
                )
            )
        )
        < 300_000
    )


def test_simplify_root_one_of_is_flattened():
    move = {
        **create_object_schema(do={"const": "move"}, x={"type": "number"}),
        "required": ["do", "x"],
    }
    drop = {**create_object_schema(do={"const": "drop"}, x={"type": "string"}), "required": ["do"]}
    assert simplify_input_schema(
        {"oneOf": [move, {"$ref": "#/$defs/drop"}], "$defs": {"drop": drop}}
    ) == {
        **create_object_schema(
            do={"type": "string", "enum": ["move", "drop"]},
            x={"anyOf": [{"type": "number"}, {"type": "string"}]},
        ),
        "required": ["do"],
        "description": 'Give do="move", x; or do="drop".',
    }


def test_simplify_root_all_of_is_merged():
    branches = [
        {**create_object_schema(a={"minimum": 1}), "required": ["a"]},
        create_object_schema(a={"maximum": 2}, b={}),
    ]
    merged = create_object_schema(a={"minimum": 1, "maximum": 2}, b={})
    assert simplify_input_schema({"allOf": branches}) == {**merged, "required": ["a"]}


def test_simplify_closed_branch_allows_properties_of_other_branches():
    closed_branch = {**create_object_schema(a={}), "additionalProperties": False}
    assert "additionalProperties" not in simplify_input_schema(
        {"anyOf": [closed_branch, create_object_schema(b={})]}
    )


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": ["array", "null"], "items": True}, {"type": ["array", "null"], "items": {}}),
        (
            {"type": "array", "items": [{"const": 1}]},
            {"type": "array", "prefixItems": [{"const": 1}], "items": {}},
        ),
        (
            {"type": "array", "items": [{"const": 1}], "additionalItems": False},
            {"type": "array", "prefixItems": [{"const": 1}], "items": {"const": 1}, "maxItems": 1},
        ),
        ({"type": "strng", "required": True, "description": None}, {}),
    ],
)
def test_simplify_property_schema_is_repaired(original, expected):
    assert simplify_input_schema(create_object_schema(a=original)) == create_object_schema(
        a=expected
    )


@settings(max_examples=200)
@given(json_schemas)
def test_simplify_valid_schema_yields_valid_subset(schema):
    result = simplify_input_schema(
        {**schema, "$defs": {"d": {"type": "array", "prefixItems": [{"$ref": "#"}]}}}
    )
    assert jsonschema_rs.meta.is_valid(result)
    assert result["type"] == "object"
    assert not result.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}
    for subschema in iter_subschemas(result):
        assert "$ref" not in subschema
        assert subschema.get("type") != "array" or isinstance(subschema["items"], dict)


_KEYWORDS = st.sampled_from(
    [
        "type",
        "properties",
        "required",
        "items",
        "prefixItems",
        "$ref",
        "anyOf",
        "allOf",
        "then",
        "a",
    ]
)
_malformed_schemas = st.recursive(
    json_values | st.sampled_from(["array", "#", "#/properties", "#/anyOf/0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200)
@given(st.dictionaries(_KEYWORDS, _malformed_schemas, max_size=3))
def test_simplify_malformed_schema_yields_valid_schema(schema):
    assert jsonschema_rs.meta.is_valid(simplify_input_schema(schema))


ROOT_REFERENCE = {"$ref": "#"}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (
            {"anyOf": [create_object_schema(a={"type": "string"}), create_object_schema(b={})]},
            {"a": 1},
        ),
        ({"if": {"required": ["b"]}, "then": create_object_schema(a={"type": "string"})}, {"a": 1}),
        ({**create_object_schema(a={"not": ROOT_REFERENCE}), "required": ["a"]}, {"a": {}}),
        (
            {
                **create_object_schema(a={"oneOf": [ROOT_REFERENCE, {"maxProperties": 0}]}),
                "required": ["a"],
            },
            {"a": {}},
        ),
        (
            create_object_schema(a={"type": "array", "prefixItems": [{"type": "string"}]}),
            {"a": ["x", 1]},
        ),
        ({"anyOf": [{"additionalProperties": {}}], "unevaluatedProperties": False}, {"a": 1}),
    ],
)
def test_simplify_edge_cases_accept_valid_value(schema, value):
    assert jsonschema_rs.is_valid(schema, value)
    assert jsonschema_rs.is_valid(simplify_input_schema(schema), value)


def test_malformed_nested_keywords_are_removed_for_every_client():
    malformed = {"type": "number", "maximum": "Infinity", "required": True, "anyOf": [1, {}]}
    adapted, repairs = adapt_tool(
        create_tool(create_object_schema(a=create_object_schema(b=malformed))),
        DEFAULT_PROFILE,
        LEGACY,
    )
    assert adapted["inputSchema"] == create_object_schema(
        a=create_object_schema(b={"type": "number", "anyOf": [{}, {}]})
    )
    assert len(repairs) == 3


def test_output_schema_is_not_published_to_client_with_content_limits():
    adapted, _ = adapt_tool(
        create_tool(outputSchema=create_object_schema()), ClientProfile(text_bytes=1000), LEGACY
    )
    assert adapted == create_tool()
