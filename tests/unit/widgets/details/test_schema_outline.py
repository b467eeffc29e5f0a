import pytest

from tests.support.records import (
    join_line_text,
)
from widgets.details.schema_outline import MAX_LINES, format_schema_outline


def test_outline_lists_nested_fields():
    point = {"properties": {"x": {"type": ["number", "null"], "minimum": 0}}}
    path = {"type": "array", "items": {"$ref": "#/$defs/point"}, "description": "Corners"}
    schema = {"properties": {"path": path}, "required": ["path"], "$defs": {"point": point}}
    assert join_line_text(*format_schema_outline(schema)).splitlines() == [
        "path  array of object  required",
        "  Corners",
        "  x  number | null  ≥ 0",
    ]


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {"properties": [], "required": 3, "anyOf": {}},
        {"properties": {"a": True, "b": {"type": [{}], "enum": 1, "$ref": []}}},
        {"properties": {str(n): {"$ref": "#"} for n in range(50)}, "anyOf": [{"$ref": "#"}] * 50},
    ],
)
def test_outline_length_is_bounded(schema):
    assert len(format_schema_outline(schema)) <= MAX_LINES + 1
