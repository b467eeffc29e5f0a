"""Argument validation and result adaptation, through a real hub with real clients."""

import json
import subprocess
from pathlib import Path

import mcp
import pytest

from relay.protocol.hub.commands import GetCatalog
from tests.support import requirements
from tests.support.core_harness import STRICT_VALIDATION_CONFIG
from tests.support.images import create_image_block, create_noise_image, decode_image_block
from tests.support.peers import (
    MODERN_VERSION,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    read_parts,
)
from tests.support.waiting import TIMEOUT_SECONDS

MOVE_SCHEMA = {
    "type": "object",
    "properties": {"at": {"$ref": "#/$defs/point"}, "tags": {"type": "array"}},
    "anyOf": [{"required": ["at"]}, {"required": ["tags"]}],
    "$defs": {"point": {"type": "array", "items": {"type": "number"}}},
}
SMALL_IMAGE = create_image_block(create_noise_image(2, 2))
# Each of these tools or results breaks at least one SDK if it is forwarded unchanged.
INCOMPATIBLE_TOOLS = {
    "null_description": ({"description": None}, create_text_result("ok")),
    "true_property": (
        {"inputSchema": {"type": "object", "properties": {"a": True}}},
        create_text_result("ok"),
    ),
    "array_output": (
        {"outputSchema": {"type": "array"}},
        {**create_text_result("[]"), "structuredContent": []},
    ),
    "misspelled_output": (
        {"outputSchema": {"type": "object", "properties": {"a": {"type": "strng"}}}},
        create_text_result("ok"),
    ),
    "missing_structured_content": ({"outputSchema": {"type": "object"}}, create_text_result("ok")),
    "no_content": ({}, {"count": 1}),
    "unknown_block": ({}, {"content": [{"type": "video"}]}),
    "data_url": (
        {},
        {"content": [{**SMALL_IMAGE, "data": f"data:image/png;base64,{SMALL_IMAGE['data']}"}]},
    ),
    "twelve_megabytes": ({}, create_text_result("word " * 2_400_000)),
}


def create_constant_handler(result):
    return lambda request: result


@pytest.fixture
def incompatible_tab(hub):
    tools = [create_tool(name, **fields) for name, (fields, _) in INCOMPATIBLE_TOOLS.items()]
    hub.connect_tab(
        tools,
        handlers={
            name: create_constant_handler(result)
            for name, (_, result) in INCOMPATIBLE_TOOLS.items()
        },
    )


def assert_outcomes(outcomes):
    """`outcomes` maps each tool to the type of its first block and its `isError`."""
    expected = {name: ["text", name == "missing_structured_content"] for name in INCOMPATIBLE_TOOLS}
    assert outcomes == {**expected, "data_url": ["image", False]}


@pytest.mark.parametrize("mode", ["legacy", MODERN_VERSION])
async def test_python_sdk_accepts_adapted_tools_and_results(hub, incompatible_tab, mode):
    command, *args = hub.create_command("stdio")
    server = mcp.StdioServerParameters(
        command=command, args=args, env={"TABRELAY_HOME": str(hub.home)}
    )
    async with mcp.Client(server, mode=mode) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} > set(INCOMPATIBLE_TOOLS)
        results = {name: await client.call_tool(name, {}) for name in INCOMPATIBLE_TOOLS}
    assert_outcomes(
        {name: [result.content[0].type, result.is_error] for name, result in results.items()}
    )


def test_typescript_sdk_accepts_adapted_tools_and_results(hub, incompatible_tab):
    script = Path(__file__).with_name("call_every_tool.mjs").read_text()
    command = [
        requirements.require_node(),
        "--input-type=module",
        "-e",
        script,
        *hub.create_command("stdio"),
    ]
    node_directory = requirements.require_node_modules().parent
    assert_outcomes(
        json.loads(subprocess.check_output(command, cwd=node_directory, timeout=TIMEOUT_SECONDS))
    )


def test_invalid_arguments_are_not_sent(hub):
    hub.configure(STRICT_VALIDATION_CONFIG)
    tab, client = (
        hub.connect_tab([create_tool("move", inputSchema=MOVE_SCHEMA)]),
        hub.connect_client(),
    )
    for name, arguments in [
        ("move", {"at": [1, "up"]}),
        ("relay_call", {"tool": "move", "arguments": {"at": [1, "up"]}}),
    ]:
        body = get_relay_error(client.call(name, arguments))
        assert body["error"] == "bad-input"
        assert '`at[1]` should be a number, not "up"' in body["message"]

    assert tab.calls == []


def test_json_text_arguments_are_decoded(hub):
    hub.configure(STRICT_VALIDATION_CONFIG)
    tab, client = (
        hub.connect_tab([create_tool("move", inputSchema=MOVE_SCHEMA)]),
        hub.connect_client(),
    )
    client.call("move", {"at": "[1, 2]"})
    client.call("relay_call", {"tool": "move", "arguments": '{"at": "[3]"}'})
    assert [call["arguments"] for call in tab.calls] == [{"at": [1, 2]}, {"at": [3]}]


def test_tool_list_is_adapted_per_client_and_calls_map_back(hub):
    hub.configure(STRICT_VALIDATION_CONFIG)
    long_name = "scene." + "x" * 54
    tab = hub.connect_tab([create_tool(long_name, inputSchema=MOVE_SCHEMA)])
    default_client, claude_client = (
        hub.connect_client(),
        hub.connect_client(name="claude-code", protocol=MODERN_VERSION),
    )
    assert default_client.list_tools()[long_name.replace(".", "_")]["inputSchema"] == MOVE_SCHEMA
    [shortened_tool] = [
        tool for name, tool in claude_client.list_tools().items() if name.startswith("scene")
    ]
    assert len(shortened_tool["name"]) == 49
    assert shortened_tool["inputSchema"]["properties"] == {
        "at": MOVE_SCHEMA["$defs"]["point"],
        "tags": {"type": "array", "items": {}},
    }
    # The simplified schema allows empty arguments, but the original schema does not.
    assert get_relay_error(claude_client.call(shortened_tool["name"], {}))["error"] == "bad-input"
    assert get_result_text(claude_client.call(shortened_tool["name"], {"tags": []})) == long_name
    assert [call["name"] for call in tab.calls] == [long_name]
    [record] = hub.send_command(GetCatalog()).tools
    assert any("$ref" in repair for repair in record.repairs)


def test_long_result_is_paged_and_stored_complete_in_history(hub):
    hub.configure("[clients.tiny]\ntext_bytes = 3000\n")
    full_text = "".join(f"row {index} é\n" for index in range(1500))
    tab = hub.connect_tab(
        ["dump"], handlers={"dump": create_constant_handler(create_text_result(full_text))}
    )
    client = hub.connect_client(name="tiny")
    response = client.call("dump")
    assert len(get_result_text(response)) < 3000
    parts = read_parts(client, response)
    assert "".join(parts) == full_text
    assert 1 < len(parts) < 10
    assert len(tab.calls) == 1
    assert (
        json.dumps(full_text, ensure_ascii=False)
        in hub.run_cli("history", "--json", "tool:dump").stdout
    )


def test_screenshot_is_scaled_only_for_claude_desktop(hub):
    screenshot = {"content": [create_image_block(create_noise_image(2400, 300))]}
    hub.connect_tab(["screenshot"], handlers={"screenshot": create_constant_handler(screenshot)})
    assert hub.connect_client().call("screenshot")["result"] == screenshot
    response = hub.connect_client(name="claude-ai").call("screenshot")
    assert len(json.dumps(response)) < 1_000_000
    assert decode_image_block(response["result"]["content"][0]).size == (2000, 250)
    assert "2400x300" in response["result"]["content"][1]["text"]
