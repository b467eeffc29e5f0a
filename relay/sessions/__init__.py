"""The hub's side of an MCP client's connection, for legacy and modern MCP. It does no I/O.

`mcp_session` reads messages, `handlers` serves the requests that are not calls, `mcp_client` is
the core's `Client`, and `outbox` acknowledges lines.
"""
