"""The definitions of the relay's own tools. They are always listed: some clients list only once."""

from relay.core.model.tool import Tool
from relay.protocol.jsonrpc import Json


def _create_tool(name: str, description: str, *required: str, **properties: Json) -> Tool:
    schema: Json = {"type": "object", "properties": properties}
    if required:
        schema["required"] = list(required)
    definition: Json = {"name": name, "description": description, "inputSchema": schema}
    if name != "relay_call":
        definition["annotations"] = {"readOnlyHint": True}
    return Tool(definition, [])


_TOOLS = (
    _create_tool(
        "relay_status",
        "Which tabs and servers are connected, whether read-only is on, the pairing link and"
        " the next step. Call it first, and whenever a tool is missing or fails.",
    ),
    _create_tool(
        "relay_list_tools",
        "The tools that the tabs and servers provide now, with their schemas. Your own list may"
        " be older. Run any of them with relay_call.",
        query={"type": "string", "description": "Only tools that mention all these words."},
    ),
    _create_tool(
        "relay_call",
        "Run any tool that relay_list_tools shows, even if it is not in your own list.",
        "tool",
        tool={"type": "string", "description": "The tool's name."},
        arguments={"type": "object", "description": "The tool's arguments."},
        tab={"type": "string", "description": "A tab's id. Later calls go to that tab too."},
    ),
    _create_tool(
        "relay_result",
        "Wait for a call that returned still-running, fetch a late result, read more of a"
        " truncated result, or cancel the call.",
        "call",
        call={"type": "integer", "description": "The `call` from the earlier result."},
        wait={"type": "number", "minimum": 0, "description": "Seconds to wait; 20 by default."},
        offset={"type": "integer", "minimum": 0, "description": "From the truncated result."},
        block={"type": "integer", "minimum": 1, "description": "An omitted block, as base64."},
        cancel={"type": "boolean", "description": "Cancel the call."},
    ),
)
BUILTIN_TOOLS = {tool.name: tool for tool in _TOOLS}
