"""A large argument is forwarded as raw JSON, and is still validated and evaluated by policy."""

import json

import pytest

from relay.protocol import jsonrpc
from relay.protocol.raw_json import LARGE_MESSAGE_BYTES, encode_chunks
from tests.support.core_harness import STRICT_VALIDATION_CONFIG, CoreHarness, get_error_code
from tests.support.peers import (
    create_tool,
    get_result_text,
)

LARGE_TEXT = 'Straße "\U0001f600"\n' * (LARGE_MESSAGE_BYTES // 8)
STRING_SCHEMA = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "expected_code"),
    [
        ({"properties": {"data": STRING_SCHEMA}, "required": ["data"]}, None),
        ({}, None),
        ({"properties": {"data": STRING_SCHEMA | {"minLength": 5}}}, None),
        (
            {
                "properties": {"data": STRING_SCHEMA},
                "allOf": [{"properties": {"data": {"maxLength": 9}}}],
            },
            "bad-input",
        ),
        ({"properties": {"data": STRING_SCHEMA | {"maxLength": 9}}}, "bad-input"),
        ({"properties": {"data": {"type": "number"}}}, "bad-input"),
        ({"properties": {"data": STRING_SCHEMA, "action": {"enum": ["get"]}}}, "bad-input"),
    ],
)
def test_large_argument_is_validated_and_sent_unchanged(schema, expected_code):
    core = CoreHarness(STRICT_VALIDATION_CONFIG)
    tab, client = (
        core.connect_tab([create_tool("put", inputSchema={"type": "object", **schema})]),
        core.connect_client(),
    )
    arguments = {"action": "put", "data": LARGE_TEXT, "more": {"a": [1, None]}}
    assert get_error_code(client.call("put", **arguments)) == expected_code
    assert (
        get_error_code(client.call("relay_call", tool="put", arguments=arguments)) == expected_code
    )
    assert [call["params"]["arguments"] for call in tab.calls] == (
        [] if expected_code else [arguments] * 2
    )


def test_rules_and_confirmation_apply_to_large_argument():
    core = CoreHarness(
        '[[rules]]\ntool = "put"\nwhen = { action = "wipe" }\neffect = "destructive"'
    )
    core.connect_tab(
        [create_tool("put", inputSchema={"type": "object", "properties": {"data": STRING_SCHEMA}})]
    )
    client = core.connect_client()
    assert get_error_code(client.call("put", action="wipe", data=LARGE_TEXT)) == "confirm-required"
    assert (
        get_error_code(client.call("put", action="wipe", data=LARGE_TEXT + "x", confirm=True))
        == "confirm-required"
    )
    assert get_error_code(client.call("put", action="wipe", data=LARGE_TEXT, confirm=True)) is None


def test_builtin_tool_reads_large_argument():
    core = CoreHarness()
    core.connect_tab(["put"])
    client = core.connect_client()
    assert (
        json.loads(get_result_text(client.call("relay_list_tools", query=LARGE_TEXT)))["tools"]
        == []
    )


def test_encoded_chunks_concatenate_to_same_json():
    value = {
        "a": LARGE_TEXT,
        "b": [{"c": index} for index in range(2500)],
        "d": [[], {}, [LARGE_TEXT]],
    }
    raw_result = jsonrpc.parse_message(jsonrpc.encode_response(1, value)).result
    assert (
        json.loads(b"".join(encode_chunks(value)))
        == json.loads(b"".join(encode_chunks(raw_result)))
        == value
    )
