"""A server that requests roots outside any call gets those of the stdio clients."""

import mcp
import mcp_types
import pytest

from tests.support.peers import MODERN_VERSION, get_result_text
from tests.support.servers import add_server, call_json_tool
from tests.support.waiting import wait_until

ROOTS = {"roots": {"listChanged": True}}


def respond_with_roots(client, *uris):
    roots = [{"uri": uri} for uri in uris]
    client.send({"id": client.wait_for_message("roots/list")["id"], "result": {"roots": roots}})


def test_roots_are_updated_when_clients_change(hub):
    add_server(hub, "files", "roots")
    observer = hub.connect_client()
    assert call_json_tool(observer, "about")["roots"] == []

    first = hub.connect_client(capabilities=ROOTS)
    request_id = first.start_call("about")
    respond_with_roots(first, "file:///a")
    assert '"roots": ["file:///a"]' in get_result_text(first.wait_for_response(request_id))

    second = hub.connect_client(capabilities=ROOTS)
    respond_with_roots(second, "file:///b", "file:///a")
    assert call_json_tool(second, "about")["roots"] == ["file:///a", "file:///b"]

    second.close()
    first.send({"method": "notifications/roots/list_changed"})
    respond_with_roots(first, "file:///c")
    wait_until(lambda: call_json_tool(observer, "about")["roots"] == ["file:///c"])
    assert observer.list_received("roots/list") == []


def test_unresponsive_client_does_not_block_server(hub):
    add_server(hub, "files", "roots")
    assert call_json_tool(hub.connect_client(capabilities=ROOTS), "about")["roots"] == []


@pytest.mark.parametrize("mode", ["legacy", MODERN_VERSION])
async def test_sdk_client_roots_reach_server_before_first_call(hub, mode):
    async def list_roots(context):
        return mcp_types.ListRootsResult(roots=[mcp_types.Root(uri="file:///project")])

    add_server(hub, "files", "roots", state=None)
    command, *args = hub.create_command("stdio")
    env = {"TABRELAY_HOME": str(hub.home)}
    server = mcp.StdioServerParameters(command=command, args=args, env=env)
    async with mcp.Client(server, mode=mode, list_roots_callback=list_roots) as client:
        result = await client.call_tool("about", {})
    assert '"roots": ["file:///project"]' in result.content[0].text
