"""The official SDKs' clients and MCP Inspector, in both eras, over stdio and HTTP."""

import asyncio
import json
import os
import subprocess
import threading
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest

from tests.conformance.fixtures import NAME_ELICITATION, create_input_required_result
from tests.support import requirements
from tests.support.peers import META_PREFIX, MODERN_VERSION, NO_RESPONSE, create_text_result
from tests.support.waiting import TIMEOUT_SECONDS

LEGACY_VERSION = "2025-11-25"


@pytest.fixture
def tab(hub):
    """`protocol_by_client` has the protocol version of each client that called `grow`."""

    def add_tool(request):
        name = request["params"]["arguments"]["name"]
        clients = hub.get_status().clients
        tab.protocol_by_client[name] = next(
            client.protocol for client in clients if client.name == name
        )
        tab.set_tools([*tab.tools, name])
        return create_text_result("grown")

    def report_progress(request):
        params = {"progressToken": request["id"], "progress": 1, "total": 2}
        tab.send({"method": "notifications/progress", "params": params})
        return NO_RESPONSE

    def ask_name(request):
        assert "elicitation" in request["params"]["_meta"][META_PREFIX + "clientCapabilities"]
        input_responses = request["params"].get("inputResponses")
        return (
            create_text_result(input_responses["q"]["content"]["name"])
            if input_responses
            else create_input_required_result({"q": NAME_ELICITATION})
        )

    def await_cancellation(request):
        """Respond once the latest `slow` call has been cancelled, before or after this call."""
        slow_request = [
            message
            for message in tab.list_received("tools/call")
            if message["params"]["name"] == "slow"
        ][-1]

        def respond_after_cancellation():
            tab.wait_for_message(
                lambda message: message.get("params", {}).get("requestId") == slow_request["id"]
            )
            tab.send_result(request, create_text_result("yes"))

        threading.Thread(target=respond_after_cancellation, daemon=True).start()
        return NO_RESPONSE

    handlers = {
        "grow": add_tool,
        "slow": report_progress,
        "ask": ask_name,
        "cancelled": await_cancellation,
    }
    hub.get_status()
    tab = hub.connect_tab(list(handlers), id="one", handlers=handlers)
    tab.protocol_by_client = {}
    return tab


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_typescript_sdk_clients_complete_scenario(hub, tab, start_gateway, transport):
    gateway = start_gateway() if transport == "http" else None
    target = [gateway.url] if gateway else hub.create_command("stdio")
    script = Path(__file__).with_name("typescript_clients.mjs").read_text()
    output = subprocess.check_output(
        [requirements.require_node(), "--input-type=module", "-e", script, *target],
        cwd=requirements.require_node_modules().parent,
        env=os.environ | {"TOKEN": gateway.token if gateway else ""},
        timeout=2 * TIMEOUT_SECONDS,
    )
    assert tab.protocol_by_client == {
        "one": LEGACY_VERSION,
        "two": LEGACY_VERSION,
        "modern": MODERN_VERSION,
    }
    assert json.loads(output) == {
        name: {"progress": [1, 2], "elicited": name, "cancelled": "yes"}
        for name in tab.protocol_by_client
    }


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_python_sdk_client_completes_scenario(hub, tab, start_gateway, transport):
    import httpx2
    from mcp import StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    if transport == "stdio":
        command, *args = hub.create_command("stdio")
        target = StdioServerParameters(command=command, args=args, env=dict(os.environ))
        for mode in ("legacy", "auto"):
            await run_client_scenario(target, mode)
    else:
        gateway = start_gateway()
        headers = {"Authorization": f"Bearer {gateway.token}"}
        async with httpx2.AsyncClient(
            headers=headers, trust_env=False, timeout=TIMEOUT_SECONDS
        ) as http_client:
            for mode in ("legacy", "auto"):
                await run_client_scenario(
                    streamable_http_client(gateway.url, http_client=http_client), mode
                )
    assert tab.protocol_by_client == {"legacy": LEGACY_VERSION, "auto": MODERN_VERSION}


async def run_client_scenario(target, mode):
    import mcp
    import mcp_types as types

    list_changed, progress_queue = asyncio.Event(), asyncio.Queue()

    async def handle_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            list_changed.set()

    async def handle_elicitation(context, params):
        return types.ElicitResult(action="accept", content={"name": mode})

    async def handle_progress(completed, total, message):
        progress_queue.put_nowait((completed, total))

    async with asyncio.timeout(TIMEOUT_SECONDS), AsyncExitStack() as stack:
        client = await stack.enter_async_context(
            mcp.Client(
                target,
                mode=mode,
                client_info=types.Implementation(name=mode, version="1"),
                message_handler=handle_message,
                elicitation_callback=handle_elicitation,
            )
        )
        if mode == "auto":
            changes = await stack.enter_async_context(client.listen(tools_list_changed=True))
        await client.call_tool("grow", {"name": mode})
        await (anext(aiter(changes)) if mode == "auto" else list_changed.wait())
        assert mode in [tool.name for tool in (await client.list_tools()).tools]

        slow_call = asyncio.create_task(client.call_tool("slow", progress_callback=handle_progress))
        assert await progress_queue.get() == (1, 2)
        slow_call.cancel()
        with suppress(asyncio.CancelledError):
            await slow_call
        assert (await client.call_tool("cancelled")).content[0].text == "yes"
        assert (await client.call_tool("ask")).content[0].text == mode


@pytest.mark.parametrize(
    ("era", "protocol"), [("legacy", LEGACY_VERSION), ("modern", MODERN_VERSION)]
)
def test_inspector_lists_and_calls_through_stdio(hub, tab, home, era, protocol):
    program = "@modelcontextprotocol/inspector/clients/launcher/build/index.js"
    command, *args = hub.create_command("stdio")
    server = {"command": command, "args": args, "env": {"TABRELAY_HOME": str(home)}}
    (config := home / "inspector.json").write_text(json.dumps({"mcpServers": {"relay": server}}))

    def run_inspector(*options):
        inspector_command = [
            requirements.require_node(22),
            requirements.require_node_modules() / program,
            "--cli",
            "--config",
            config,
        ]
        output = subprocess.check_output(
            [
                *inspector_command,
                "--server",
                "relay",
                "--protocol-era",
                era,
                "--format",
                "json",
                *options,
            ],
            env=os.environ | {"MCP_INSPECTOR_SECRET_STORE": "memory", "HOME": str(home)},
            timeout=2 * TIMEOUT_SECONDS,
        )
        return json.loads(output)["result"]

    tools = run_inspector("--method", "tools/list", "--strict")["tools"]
    assert {"grow", "relay_status"} <= {tool["name"] for tool in tools}
    arguments = '{"name": "inspector-cli"}'
    result = run_inspector(
        "--method", "tools/call", "--tool-name", "grow", "--tool-args-json", arguments
    )
    assert result["content"] == [{"type": "text", "text": "grown"}]
    assert tab.protocol_by_client == {"inspector-cli": protocol}
