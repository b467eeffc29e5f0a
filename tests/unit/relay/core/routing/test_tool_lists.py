"""Tool lists are adapted to each client, and calls are mapped back."""

import json
import re

import pytest

from relay.core.routing.tool_lists import split_into_pages
from relay.schema.compiler import iter_subschemas
from tests.support.core_harness import CoreHarness
from tests.support.peers import create_tool

FILTER_SCHEMA = {"type": "object", "properties": {"$gt": {"type": "number"}}}
UNSAFE_NAMES_SCHEMA = {
    "type": "object",
    "properties": {
        "page[size]": {"type": "integer"},
        "$top": {"type": "integer"},
        "top": {"type": "string"},
        "x" * 80: {},
        "filters": {"type": "array", "items": {"$ref": "#/$defs/filter"}},
        "labels": {"type": "object"},
    },
    "required": ["page[size]"],
    "$defs": {"filter": FILTER_SCHEMA},
}


@pytest.mark.parametrize("client_name", ["claude-code", "claude-ai", "local-agent-mode-tabrelay"])
def test_unsafe_property_names_are_aliased_and_mapped_back(client_name):
    core = CoreHarness()
    tab = core.connect_tab(
        [create_tool("find", inputSchema=UNSAFE_NAMES_SCHEMA)], app="https://a.test"
    )
    client = core.connect_client(name=client_name)
    schema = client.list_tools()["find"]["inputSchema"]
    names = [name for part in iter_subschemas(schema) for name in part.get("properties", ())]
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in names)
    size_alias, top_alias, _, long_alias, *_ = schema["properties"]
    assert schema["required"] == [size_alias]

    arguments = {
        size_alias: 1,
        top_alias: 2,
        "top": "a",
        long_alias: 3,
        "filters": [{"gt": 4}],
        "labels": {"gt": 5},
    }
    client.call("find", arguments)
    assert tab.calls[0]["params"]["arguments"] == {
        "page[size]": 1,
        "$top": 2,
        "top": "a",
        "x" * 80: 3,
        "filters": [{"$gt": 4}],
        "labels": {"gt": 5},
    }
    assert core.connect_client().list_tools()["find"]["inputSchema"] == UNSAFE_NAMES_SCHEMA


def test_split_into_pages_keeps_order_and_omits_oversized_definition():
    tools = [create_tool(f"tool{index}", description="d" * 1000) for index in range(10)]
    oversized_tool = create_tool("oversized", description="d" * 5000)
    pages, omitted_tools = split_into_pages([oversized_tool, *tools], message_bytes=5000)
    assert [tool for page in pages for tool in json.loads(bytes(page))] == tools
    assert max(map(len, pages)) < 5000
    assert omitted_tools == [oversized_tool]


@pytest.mark.parametrize(
    "client_name",
    [
        "agent",
        "",
    ],
)
def test_tool_over_client_limit_is_unlisted_but_callable(client_name):
    core = CoreHarness("[clients.default]\nmax_tools = 5")
    tab, client = core.connect_tab(["draw", "erase"]), core.connect_client(name=client_name)
    assert list(client.list_tools()) == ["draw"]
    client.call("relay_call", tool="erase")
    assert [call["params"]["name"] for call in tab.calls] == ["erase"]
