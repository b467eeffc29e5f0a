"""An MCP server on the official SDK: on stdio, or with `PORT ERA` at a URL that needs SDK_TOKEN."""

import json
import os
import sys

import anyio
import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.responses import PlainTextResponse

TOKEN = os.environ.get("SDK_TOKEN")
FORM_SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
ROUTE_SCHEMA = {
    "type": "object",
    "properties": {"route": {"type": "string", "x-mcp-header": "Route"}},
}

bus = InMemorySubscriptionBus()
tool_names = ["about", "fail", "grow", "ask", "hang", "big"]
hanging_request_ids = set()


def create_json_result(value):
    return types.CallToolResult(content=[types.TextContent(type="text", text=json.dumps(value))])


async def list_tools(ctx, params):
    return types.ListToolsResult(
        tools=[types.Tool(name=name, input_schema=ROUTE_SCHEMA) for name in tool_names]
    )


async def call_tool(ctx, params):
    arguments, is_modern = params.arguments or {}, ctx.protocol_version == "2026-07-28"
    match params.name:
        case "fail":
            raise MCPError(4001, "Start a task first", {"needs": "taskRouteId"})
        case "big":
            return create_json_result("x" * arguments["size"])
        case "grow":
            tool_names.append(arguments["name"])
            await bus.publish(ToolsListChanged())
            await ctx.session.send_tool_list_changed()
        case "hang":
            hanging_request_ids.add(ctx.request_id)
            await ctx.session.report_progress(1, 2)
            try:
                await anyio.sleep_forever()
            finally:
                hanging_request_ids.remove(ctx.request_id)
        case "ask" if not is_modern:
            elicitation_result = await ctx.session.elicit_form("Name?", FORM_SCHEMA, ctx.request_id)
            return create_json_result(elicitation_result.content)
        case "ask" if params.input_responses:
            return create_json_result(params.input_responses["q"].content)
        case "ask":
            form = types.ElicitRequestFormParams(message="Name?", requested_schema=FORM_SCHEMA)
            return types.InputRequiredResult(input_requests={"q": types.ElicitRequest(params=form)})
    return create_json_result(
        {"protocol": ctx.protocol_version, "hanging": len(hanging_request_ids), **arguments}
    )


server = Server(
    "sdk",
    version="1",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_subscriptions_listen=ListenHandler(bus),
)


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options(NotificationOptions()))


def serve_http(port, era):
    app = server.streamable_http_app(max_request_body_size=64 << 20)

    async def authenticate_request(scope, receive, send):
        headers = dict(scope.get("headers", []))
        if scope["type"] != "http":
            await app(scope, receive, send)
        elif headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
            await PlainTextResponse("Unauthorized", 401)(scope, receive, send)
        elif era == "legacy" and headers.get(b"mcp-protocol-version") == b"2026-07-28":
            await PlainTextResponse("No session", 400)(scope, receive, send)
        else:
            await app(scope, receive, send)

    uvicorn.run(authenticate_request, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_http(int(sys.argv[1]), sys.argv[2])
    else:
        anyio.run(serve_stdio)
