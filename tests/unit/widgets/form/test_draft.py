import json
import random
from functools import partial
from operator import methodcaller

import pytest
from msgspec import UNSET

from widgets.common.spans import measure_width
from widgets.form.draft import FormDraft
from widgets.form.formatting import describe_expected_value, format_row
from widgets.form.parsing import InvalidJsonError, parse_arguments
from widgets.form.variants import SchemaField

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
DEVICE = {"anyOf": [{"enum": ["cpu", "auto"]}, {"type": "integer"}]}
BOUND = {"anyOf": [NUMBER, {"const": ""}, {"const": "-"}]}
MIXED_TYPES = {"type": ["boolean", "string", "null"]}


def type_into_field(schema, text, value=UNSET):
    draft = FormDraft({"properties": {"x": schema}}, {} if value is UNSET else {"x": value})
    for character in text:
        key = "backspace" if character == "\b" else character
        draft.edit_text(methodcaller("handle_key", key, character))
    return draft.value.get("x", UNSET)


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (NUMBER, "007", 7),
        (NUMBER, ".5", 0.5),
        (NUMBER, "1.0", 1.0),
        (NUMBER, "12345678901234567890123", 12345678901234567890123),
        (NUMBER, "1e999", "1e999"),
        (NUMBER, "nan", "nan"),
        (NUMBER, "1,5", "1,5"),
        (NUMBER, "1\b", UNSET),
        (TEXT, "12", "12"),
        (TEXT, "1\b", ""),
        (DEVICE, "a", "auto"),
        (DEVICE, "12", 12),
        (BOUND, "-", "-"),
        (BOUND, "-1", -1),
        (MIXED_TYPES, "true", True),
        (MIXED_TYPES, "true story", "true story"),
        ({"enum": ["lt", "lte", "gt"]}, "lte", "lte"),
        ({"enum": ["lt", "lte", "gt"]}, "ltg", "gt"),
        ({"enum": ["lt", "lte", "gt"]}, "z", UNSET),
        ({"enum": [1, True, None]}, "t", True),
        ({"type": ["number", "null"]}, "n", None),
        ({"type": "boolean"}, "f", False),
    ],
)
def test_typed_text_parses_to_value(schema, text, value):
    assert repr(type_into_field(schema, text)) == repr(value)


def test_edited_string_keeps_type():
    assert type_into_field({"type": ["number", "string"]}, "3", "12") == "123"
    assert type_into_field(NUMBER, "3", "12") == 123


@pytest.mark.parametrize(
    ("schema", "expected_text"),
    [
        ({"$ref": "#/$defs/a~1b%20c"}, "number"),
        ({"$ref": "#/$defs/list/1"}, "text"),
        ({"$ref": "#/$defs/loop"}, "anything"),
        ({"$ref": "https://example.com/schema"}, "anything"),
        ({"allOf": [{"type": "integer"}, {"exclusiveMinimum": 0}]}, "integer > 0"),
        ({"type": "integer", "maximum": 2**53 - 1}, "integer"),
        ({"type": "string", "nullable": True}, "text | null"),
        ({"anyOf": [{"type": "null"}, TEXT]}, "text | null"),
        ({"items": TEXT, "minItems": 1, "maxItems": 2}, "list of 1 to 2"),
        (DEVICE, "cpu | auto | integer"),
        (True, "anything"),
    ],
)
def test_field_describes_expected_value(schema, expected_text):
    definitions = {"a/b c": NUMBER, "list": [NUMBER, TEXT], "loop": {"$ref": "#/$defs/loop"}}
    assert describe_expected_value(SchemaField(schema, {"$defs": definitions})) == expected_text


def test_tuple_items_use_schema_of_index():
    for pair in ({"prefixItems": [TEXT, NUMBER], "items": False}, {"items": [TEXT, NUMBER]}):
        draft = FormDraft({"properties": {"x": pair | {"minItems": 2}}, "required": ["x"]}, None)
        for row in (1, 2):
            draft.move_cursor(row)
            draft.paste_text("1")
        assert draft.value == {"x": ["1", 1]}


def test_branches_differing_in_required_share_variant():
    schema = {"properties": {"a": TEXT, "b": TEXT}, "oneOf": [{"required": [x]} for x in "ab"]}
    draft = FormDraft(schema, None)
    assert [(row.entry.key, row.entry.is_required) for row in draft.rows] == [
        (x, False) for x in "ab"
    ]
    draft.move_cursor(1)
    draft.paste_text("x")
    assert draft.value == {"b": "x"} and not draft.errors


def test_form_limits_recursive_schema_depth():
    self_reference = {"$ref": "#"}
    names = [f"f{n}" for n in range(10)]
    assert (
        len(
            FormDraft(
                {"properties": dict.fromkeys(names, self_reference), "required": names}, None
            ).rows
        )
        < 3000
    )
    lists = {"properties": {"x": {"type": "array", "items": {"$ref": "#/properties/x"}}}}
    (draft := FormDraft(lists, None)).paste_text("1")
    assert len(draft.rows) < 30
    doubling = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    assert (
        describe_expected_value(SchemaField({"$ref": "#/$defs/d0"}, {"$defs": doubling}))
        == "anything"
    )


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ('{"a": 1,\n "b": }', "Line 2, column 7"),
        ('{"a": 1, "a": 2}', '"a" occurs twice'),
        ('{"a": NaN}', "NaN is not a number"),
        ('{"a": 1e999}', "1e999 is not a number"),
        ('{"a": "\\ud83d"}', "surrogate"),
        ('{"a": ' + "9" * 5000 + "}", "too many digits"),
        ('{"a": ' + "[" * 300 + "]" * 300 + "}", "200 levels"),
        ("[" * 100_000, "200 levels"),
        ('{"a": [1, ]}', "no comma after the last"),
        ("// why\n{}", "no comments"),
        ("```json\n{}\n```", "Markdown fence"),
        ("{'a': 1}", "double quotes"),
        ("[]", "must be an object"),
    ],
    ids=lambda text: text[:20],
)
def test_parse_arguments_rejects_lossy_json(text, expected_text):
    with pytest.raises(InvalidJsonError, match=expected_text):
        parse_arguments(text)


def test_parse_arguments_accepts_editor_output():
    assert parse_arguments('\ufeff{\r\n "a": 1\r\n}\r\n') == {"a": 1}
    assert parse_arguments("\n") == {}


KEYWORDS = [
    *("type", "properties", "required", "items", "prefixItems", "additionalProperties", "enum"),
    *("patternProperties", "enumNames", "const", "default", "anyOf", "oneOf", "allOf", "$ref"),
    *("minItems", "maxItems", "minimum", "title", "description", "then"),
]
STRING_VALUES = [
    "a",
    "b",
    "object",
    "array",
    "string",
    "number",
    "boolean",
    "null",
    "#",
    "#/properties/a",
]


def generate_value(rng, depth, keys):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([*STRING_VALUES, "", "日本", 0, 2, -1, 1.5, True, False, None])
    parts = [generate_value(rng, depth - 1, keys) for _ in range(rng.randrange(4))]
    return parts if rng.random() < 0.3 else {rng.choice(keys): part for part in parts}


@pytest.mark.parametrize("seed", range(3))
def test_draft_preserves_value_for_random_schema(seed):
    rng = random.Random(seed)
    for _ in range(300):
        schema = {"properties": {x: generate_value(rng, 4, [*KEYWORDS, "a", "b"]) for x in "ab"}}
        value = {x: generate_value(rng, 3, ["a", "b", ""]) for x in rng.sample("abc", 2)}
        before = json.dumps(value)
        draft = FormDraft(schema, value)
        for index, row in enumerate(draft.rows):
            draft.move_cursor(index)
            for width in (12, 80):
                assert measure_width(format_row(draft, row, width // 3, width, True)) <= width
        assert json.dumps(draft.value) == before
        edits = [
            draft.activate_row,
            draft.select_next_variant,
            draft.remove_entry,
            partial(draft.paste_text, "1"),
        ]
        for _ in range(10):
            draft.move_cursor(rng.randrange(len(draft.rows)))
            rng.choice(edits)()
            json.dumps(draft.value)
        for _ in range(30):
            draft.undo()
        assert json.dumps(draft.value) == json.dumps(value) == before
