"""Tool lists that are malformed, fail or paginate incorrectly."""

import json

import pytest

from tests.support.core_harness import CoreHarness
from tests.support.peers import create_tool


def create_page(*names, cursor=None):
    return {"result": {"tools": [create_tool(name) for name in names], "nextCursor": cursor}}


def add_server(core, list_tools):
    return core.connect_tab([], {"tools/list": list_tools}, app="files", kind="server")


@pytest.mark.parametrize(
    "literal", ["Infinity", "-Infinity", "NaN", "1e999", '{"not":' * 300 + "{}" + "}" * 300]
)
def test_invalid_json_value_in_one_schema_affects_no_other_tool(literal):
    core = CoreHarness()
    server = add_server(core, lambda params: None)
    schema = {"type": "object", "properties": {"n": {"type": "number", "maximum": "VALUE"}}}
    tools = [create_tool("limit", inputSchema=schema, description="NaN"), create_tool("other")]
    response = json.dumps({"id": server.requests[0]["id"], "result": {"tools": tools}})
    server.handle_message(response.replace('"VALUE"', literal).encode())
    listed_tools = core.connect_client().list_tools()
    assert list(listed_tools) == ["limit", "other"]
    assert listed_tools["limit"]["description"] == "NaN"
    assert listed_tools["limit"]["inputSchema"]["properties"] == {"n": {"type": "number"}}


def test_non_finite_number_in_result_is_quoted_with_note():
    core = CoreHarness()
    core.connect_tab(["mean"], {"tools/call": lambda params: {"result": {"mean": float("nan")}}})
    value, note = core.connect_client().call("mean")["result"]["content"]
    assert value["text"] == '{"mean":"NaN"}'
    assert "written as strings" in note["text"]


def test_failed_first_list_is_shown_and_retried():
    core = CoreHarness()
    responses = [{"error": {"code": -32603, "message": "Warming up"}}] * 2 + [create_page("read")]
    server = add_server(core, lambda params: responses.pop(0))
    assert server.state == "failed"
    assert "Warming up" in server.detail
    for _ in range(3):
        core.advance_time(0.3)
    assert (server.state, list(server.tools), server.list_errors()) == ("ready", ["read"], [])


def test_list_without_response_times_out_and_is_retried():
    core = CoreHarness()
    responses = [None, create_page("read")]
    server = add_server(core, lambda params: responses.pop(0))
    core.advance_time(31)
    assert (server.state, "timed out" in server.detail) == ("failed", True)
    core.advance_time(1)
    assert (server.state, list(server.tools)) == ("ready", ["read"])


@pytest.mark.parametrize(
    ("pages", "expected_error"),
    [
        ({None: create_page("a", cursor=2), 2: create_page("b", cursor="")}, None),
        ({None: create_page("a", cursor="x"), "x": create_page("a", "b")}, None),
        ({None: create_page("a", cursor="x"), "x": create_page("b", cursor="x")}, "repeated"),
        ({None: create_page("a", "b", cursor="x"), "x": {"error": "Bad cursor"}}, "Bad cursor"),
    ],
)
def test_incorrect_pagination_keeps_tools_that_arrived(pages, expected_error):
    server = add_server(CoreHarness(), lambda params: pages[params.get("cursor")])
    assert (server.state, list(server.tools), len(server.requests)) == ("ready", ["a", "b"], 2)
    assert [expected_error in text for text in server.list_errors()] == (
        [True] if expected_error else []
    )
