import copy
import json
import random
import socket

import jsonschema_rs
import pytest
from hypothesis import given, settings

from relay.schema.compiler import is_valid_schema
from relay.schema.validator import ArgumentValidator, InvalidArgumentsError
from tests.support.schemas import json_schemas, json_values


def create_object_schema(**properties):
    return {"type": "object", "properties": properties}


def get_error_message(schema, arguments):
    with pytest.raises(InvalidArgumentsError) as exception_info:
        ArgumentValidator(schema).validate(arguments)
    return str(exception_info.value)


SHAPE_SCHEMA = {
    "oneOf": [
        {
            **create_object_schema(kind={"const": "box"}, side={"type": "number"}),
            "required": ["kind", "side"],
        },
        {
            **create_object_schema(kind={"const": "ball"}, r={"type": "number"}),
            "required": ["kind", "r"],
        },
    ]
}


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        ({"type": "integer"}, 1.5, "`a` should be an integer, not 1.5."),
        ({"type": "integer"}, True, "`a` should be an integer, not true."),
        ({"type": "string"}, [1], "`a` should be a string, not an array."),
        ({"type": "number"}, "wide", '`a` should be a number, not "wide".'),
        ({"enum": ["x", "y", "z"]}, "w", '`a` should be one of "x", "y", "z", not "w".'),
        ({"maximum": 64}, 65, "`a` should be at most 64."),
        ({"minItems": 3}, [1], "`a` should have at least 3 item(s)."),
        ({"pattern": "^#"}, "red", '`a` should match the pattern "^#".'),
        (
            {"items": create_object_schema(b={"minimum": 0})},
            [{}, {"b": -1}],
            "`a[1].b` should be at least 0.",
        ),
        ({"prefixItems": [{}, {"const": 2}]}, [0, 1], "`a[1]` should be 2, not 1."),
        ({"items": [{}, {"const": 2}]}, [0, 1], "`a[1]` should be 2, not 1."),
        ({"additionalProperties": {"maximum": 1}}, {"k": 2}, "`a.k` should be at most 1."),
        (
            {"anyOf": [{"type": "array"}, {"type": "null"}]},
            1,
            "`a` should be an array or null, not 1.",
        ),
        ({"if": {"minimum": 5}, "then": {"multipleOf": 5}}, 7, "`a` should be a multiple of 5."),
        ({"not": {"const": 1}}, 1, '`a` should match {"not":{"const":1}}.'),
        (
            {"anyOf": [{"required": ["x"]}, {"required": ["y"]}]},
            {},
            "`a.x` is required, or else `y`.",
        ),
        (False, 1, "`a` is not allowed."),
        (SHAPE_SCHEMA, {"kind": "ball"}, "`a.r` is required (a number)."),
        (SHAPE_SCHEMA, {"kind": "cone"}, '`a.kind` should be "box" or "ball", not "cone".'),
    ],
)
def test_validate_error_names_field_and_expected_value(schema, value, message):
    assert get_error_message(create_object_schema(a=schema), {"a": value}) == message


def test_validate_misspelled_field_suggests_declared_name():
    schema = {
        **create_object_schema(id={"type": "string"}),
        "required": ["id"],
        "additionalProperties": False,
    }
    assert get_error_message(schema, {"ID": "x"}) == (
        "`id` is required (a string); `ID` is not a known field (the fields are id)."
        " `ID` is not in the tool's schema, which has the similar property `id`."
    )
    assert "`id` is required" in get_error_message(schema, {})


def test_list_issues_recursive_schema_reports_nested_path():
    schema = create_object_schema(size={"type": "integer"}, parts={"items": {"$ref": "#"}})
    tree = {"parts": [{"parts": [{}, {"size": 0.5}]}]}
    assert ArgumentValidator(schema).list_issues(tree) == [
        (("parts", 0, "parts", 1, "size"), "should be an integer, not 0.5")
    ]


def test_validate_many_issues_truncates_message():
    schema = create_object_schema(a={"items": {"type": "object"}})
    message = get_error_message(schema, {"a": ["x" * 4_000_000, *range(100_000)]})
    assert len(message) < 400
    assert message.endswith("and more.")


def test_validate_valid_arguments_returns_same_object():
    arguments = {"a": "[1]", "extra": 1}
    assert (
        ArgumentValidator(create_object_schema(a={"type": ["string", "array"]}))
        .validate(arguments)
        .arguments
        is arguments
    )


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"type": "object"}, '{"x": 1}', {"x": 1}),
        ({"type": "object"}, json.dumps('{"x": 1}'), {"x": 1}),
        ({"type": "integer"}, "5", 5),
        ({"type": "boolean"}, "false", False),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [{"type": "array"}, {"type": "null"}]}, "null", None),
        ({"type": "array", "items": {"type": "number"}}, '["1.5", 2]', [1.5, 2]),
        ({"type": "array"}, '["\\ud83d"]', ["\ufffd"]),
        ({"$ref": "#/$defs/list"}, "[]", []),
        (SHAPE_SCHEMA, {"kind": "ball", "r": "2"}, {"kind": "ball", "r": 2}),
    ],
)
def test_validate_decodes_json_text_if_string_is_disallowed(schema, value, expected):
    arguments = {"a": value}
    original = copy.deepcopy(arguments)
    validator = ArgumentValidator(
        {**create_object_schema(a=schema), "$defs": {"list": {"type": "array"}}}
    )
    assert validator.validate(arguments).arguments == {"a": expected}
    assert arguments == original


def test_validate_long_array_decodes_every_item():
    schema = create_object_schema(a={"items": {"type": "integer"}})
    assert ArgumentValidator(schema).validate({"a": list(map(str, range(5000)))}).arguments == {
        "a": list(range(5000))
    }


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"anyOf": [{"type": "string", "maxLength": 1}, {"type": "number"}]}, "12"),
        ({"enum": ["auto", 12]}, "12"),
        ({"type": "number"}, "NaN"),
        ({"type": "number"}, "1e999"),
        ({"type": "array"}, "[" * 250 + "]" * 250),
        ({"type": "array"}, "[" * 50_000 + "]" * 50_000),
    ],
    ids=range(6),
)
def test_validate_undecodable_or_allowed_string_is_not_decoded(schema, value):
    assert get_error_message(create_object_schema(a=schema), {"a": value}).startswith("`a` should")


@pytest.mark.parametrize(
    "invalid_schema",
    [{"type": "strng"}, {"$ref": "#/missing"}, {"required": True}, {"minimum": "1"}, 7],
)
def test_validate_uncompilable_schema_accepts_arguments(invalid_schema):
    schema = create_object_schema(a=invalid_schema)
    assert not is_valid_schema(schema)
    assert ArgumentValidator(schema).validate({"a": 1}).arguments == {"a": 1}


def test_validate_nullable_accepts_null():
    schema = create_object_schema(a={"type": "string", "nullable": True})
    assert ArgumentValidator(schema).validate({"a": None}).arguments == {"a": None}
    assert get_error_message(schema, {"a": 1}) == "`a` should be a string or null, not 1."


def test_validate_expensive_patterns_are_skipped():
    patterns = [f"\\p{{L}}{{{n}}}" for n in range(3000)]
    for schema in (
        create_object_schema(a={"allOf": [{"pattern": pattern} for pattern in patterns]}),
        {"patternProperties": dict.fromkeys(patterns, False)},
    ):
        assert not is_valid_schema(schema)
        assert ArgumentValidator(schema).list_issues({"a": "x" * 3000}) == []


def test_validate_unknown_draft_uses_default():
    assert "`a`" in get_error_message(
        {"$schema": "urn:custom", **create_object_schema(a={"const": 1})}, {"a": 2}
    )


def test_validate_external_reference_is_not_fetched(tmp_path):
    (tmp_path / "a.json").write_text('{"type": "string"}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/", (tmp_path / "a.json").as_uri()):
            for schema in (create_object_schema(a={"$ref": url}), {"$schema": url}):
                assert ArgumentValidator(schema).validate({"a": 1}).arguments == {"a": 1}
                assert not is_valid_schema(schema)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_validate_backtracking_pattern_is_evaluated():
    assert "pattern" in get_error_message(
        create_object_schema(a={"pattern": "^(a+)+$"}), {"a": "a" * 5000 + "!"}
    )


def test_validate_unsupported_pattern_skips_only_that_check():
    schema = create_object_schema(a={"pattern": "^(?!x)"}, b={"type": "integer"})
    assert get_error_message(schema, {"a": "x", "b": 0.5}) == "`b` should be an integer, not 0.5."
    one_of_schema = create_object_schema(
        a={"oneOf": [{"pattern": "^(?!x)"}, {"pattern": "^(?=x)"}]}
    )
    assert ArgumentValidator(one_of_schema).validate({"a": "x"}).arguments == {"a": "x"}


def test_validate_pattern_budget_resets_per_call():
    text = "".join(random.Random(1).choices("ab", k=4000)) * 1000
    slow_pattern = "[ab]*a[ab]{300}c"
    validator = ArgumentValidator(
        create_object_schema(
            a={"pattern": slow_pattern}, b={"patternProperties": {slow_pattern: False}}
        )
    )
    assert validator.list_issues({"a": text}) == validator.list_issues({"b": {text: 1}}) == []
    assert validator.list_issues({"a": "ab"})


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
def test_validate_exponential_alternatives_terminates(keyword):
    chain = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    chain["d60"] = {"type": "string", "pattern": "x"}
    assert "`a`" in get_error_message(
        {**create_object_schema(a={"$ref": "#/$defs/d0"}), "$defs": chain}, {"a": "y"}
    )
    recursive = {
        "type": "object",
        keyword: [create_object_schema(a={"$ref": "#"}), create_object_schema(a={"$ref": "#"})],
    }
    nested = 1
    for _ in range(190):
        nested = {"a": nested}
    assert "`a" in get_error_message(recursive, nested)


@settings(max_examples=200)
@given(json_schemas, json_values)
def test_list_issues_agrees_with_library(schema, value):
    schema = {
        **create_object_schema(a=schema),
        "$defs": {"d": create_object_schema(a={"$ref": "#/$defs/d"}, b={"minimum": 1})},
    }
    issues = ArgumentValidator(schema).list_issues({"a": value})
    assert bool(issues) != jsonschema_rs.is_valid(schema, {"a": value}, offline=True)


@pytest.mark.parametrize("type_name", ["string", "integer", "number", "boolean", "null", "object"])
def test_validate_flat_schema_agrees_with_library(type_name):
    field = {"type": type_name, "description": "d"}
    schema = {
        "properties": {"a": field, "b": field},
        "required": ["a"],
        "additionalProperties": False,
    }
    for value in ("x", 1, 1.0, 1.5, True, None, {}):
        for arguments in ({}, {"a": value}, {"b": value}, {"a": value, "c": value}):
            try:
                is_accepted = ArgumentValidator(schema).validate(arguments).arguments == arguments
            except InvalidArgumentsError:
                is_accepted = False
            assert is_accepted == jsonschema_rs.is_valid(schema, arguments), arguments
