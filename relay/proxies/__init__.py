"""The processes that connect MCP clients to the hub: the stdio proxy and the HTTP gateway."""
