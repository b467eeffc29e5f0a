import pytest

from relay.core.registry.definition_validation import validate_definitions
from tests.support.peers import create_tool


@pytest.mark.parametrize(
    ("entry", "expected_error"),
    [
        (None, "Entry 2 is omitted from the tools: it has no valid `name`"),
        ({"name": ""}, "no valid `name`"),
        (create_tool("valid"), "listed twice"),
        (create_tool("other", inputSchema="text"), "is not an object"),
        (create_tool("other", inputSchema={"type": "array"}), "does not describe an object"),
    ],
)
def test_invalid_tool_is_omitted_with_error(entry, expected_error):
    tools, [error] = validate_definitions("tools", [create_tool("valid"), entry])
    assert list(tools) == ["valid"]
    assert expected_error in error


def test_mistyped_tool_fields_are_removed():
    entry = {
        "name": "draw",
        "description": None,
        "annotations": {"title": 1, "readOnlyHint": True},
        "icons": [{"src": "icon.png"}, {"src": 1}],
        "inputSchema": {"type": ["object", "null"], "properties": [], "required": ["id", 1]},
    }
    tools, errors = validate_definitions("tools", [entry])
    assert errors == []
    assert tools["draw"].definition == {
        "name": "draw",
        "annotations": {"readOnlyHint": True},
        "icons": [{"src": "icon.png"}],
        "inputSchema": {"type": "object", "required": ["id"]},
    }


def test_mistyped_prompt_arguments_are_removed():
    entry = {"name": "review", "arguments": [{"name": "part", "required": "yes"}, {}, "text"]}
    prompts, errors = validate_definitions("prompts", [entry])
    assert (prompts["review"]["arguments"], errors) == ([{"name": "part"}], [])
