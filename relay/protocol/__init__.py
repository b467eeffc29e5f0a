"""Wire formats: JSON-RPC, MCP constants and versions, line framing, limits and error codes."""
